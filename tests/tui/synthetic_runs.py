"""Parser, SWORME and FLU runs with synthetic results, which need no training."""

import json
import os
import random

import msgspec

from chainkit.runs.events import RunEnded, RunStarted, RunStatus
from chainkit.runs.run import create_run_directory
from chainkit.sources.run import SPLIT_FILE, write_parses
from chainkit.tasks.flu.config import ChainingObjective, FluConfig, FluRunOptions
from chainkit.tasks.flu.examples import EntailmentExample, FluTask
from chainkit.tasks.flu.predictions import EntailmentPrediction, write_predictions
from chainkit.tasks.sworme import trials
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.trials import PartitionedToken, SubstitutionTrial, TrialUsage
from tests.runs.support import append_events, make_run
from tests.synthetic_wordnet import WORDS

TOKENS = [
    PartitionedToken(2 * number + side, number, word, "n", code, "-".join(pair))
    for number, word in enumerate(WORDS[:20])
    for pair in [("anm", "fod") if number < 15 else ("art", "hum")]
    for side, code in enumerate(pair)
]
IDIOMS = [
    EntailmentExample("They let the geese fly.", "They told the secret.", True, None, ("idioms",)),
    EntailmentExample("He ate his own hat.", "He ate his own lunch.", False, None, ("idioms",)),
    EntailmentExample(
        "Her words were nails.", "Her words were hurtful.", True, None, ("metaphors",)
    ),
]
SIMILES = [
    EntailmentExample(
        "It is as light as a barn.", "It is light.", False, "It is heavy.", ("visual",)
    )
]


def finish_run(run):
    """Record that `run` started and finished, and return it."""
    append_events(run, RunStarted(0, "here"), RunEnded(RunStatus.FINISHED))
    return run


def create_parser_run(workspace, name, parses, train=(), **options):
    """Create a parser run with `parses` as its dev set and the forms `train` as its train set."""
    split = json.dumps({"train": train, "dev": [parse.form for parse in parses], "test": []})
    run = create_run_directory(
        workspace.project, "parser", name, 0, options, {SPLIT_FILE: split.encode()}
    )
    write_parses(run, parses)
    return run


def create_sworme_run(project, name, ranks=None, text="We saw"):
    """Create a SWORME run, with an evaluation if `ranks` is given (see `write_evaluation`)."""
    run = make_run(project, name, "sworme", objective="mlm")
    if ranks is not None:
        write_evaluation(run, ranks, text=text)
    return run


def write_evaluation(run, ranks, role=Role.VALIDATION, text="We saw"):
    """Save one trial per token. Its sibling token has rank 1, or the rank given in `ranks`."""
    ranked_trials = []
    for index, target in enumerate(TOKENS):
        start = len(text) + 1
        usage = TrialUsage(index, f"{text} {target.word} there.", start, start + len(target.word))
        distractors = [token for token in TOKENS if token.word != target.word]
        distances = random.Random(index).sample(range(1, len(distractors) + 1), len(distractors))
        trial = SubstitutionTrial(usage, target, TOKENS[index ^ 1], distractors)
        ranked_trials.append(trial.rank_candidates([*distances, ranks.get(str(target), 1) - 0.5]))
    path = trials.get_ranking_path(run, role)
    previous_mtime_ns = path.stat().st_mtime_ns if path.exists() else 0
    trials.save_ranking(run, role, ranked_trials)
    os.utime(path, ns=(0, max(path.stat().st_mtime_ns, previous_mtime_ns + 10**9)))


def create_flu_run(project, name, probabilities, examples=IDIOMS, chaining=ChainingObjective.NONE):
    """Create a finished FLU run. `probabilities` has a value, or a Fig-QA pair, per example."""
    task = FluTask.FIGQA if examples[0].alternative_hypothesis else FluTask.IMPLI
    options = FluRunOptions(task=task, config=FluConfig(model="some/encoder"), chaining=chaining)
    run = make_run(project, name, "flu", **msgspec.to_builtins(options))
    rows = [
        probability if task is FluTask.FIGQA else [probability] for probability in probabilities
    ]
    write_predictions(
        run, [EntailmentPrediction(e, *row) for e, row in zip(examples, rows, strict=True)]
    )
    return finish_run(run)
