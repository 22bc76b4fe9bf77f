"""Real model output on model-written text, for screens whose usual data is not redistributable."""

import json
import random
import sys

from benchmarks.timing import CHAINKIT, run_command
from chainkit.runs.run import create_run_directory
from chainkit.tasks.flu.examples import EntailmentExample, FluTask
from chainkit.tasks.flu.predictions import (
    EntailmentPrediction,
    list_finished_runs,
    write_predictions,
)
from chainkit.tui.flu.comparison import find_counterpart_run, get_task
from chainkit.workspace import Workspace

ALTERNATIONS = {
    ("anm", "fod"): "chicken lamb turkey duck goose salmon trout cod crab lobster rabbit quail "
    "pheasant herring haddock oyster mussel shrimp eel tuna carp perch clam squid",
    ("plt", "fod"): "apple pear plum cherry peach lemon orange fig olive walnut almond carrot "
    "cabbage onion leek lettuce radish turnip pumpkin mango banana apricot",
    ("plt", "sub"): "oak pine birch maple cedar ash elm beech teak spruce fir larch cypress "
    "mahogany hickory poplar ebony redwood sycamore yew",
    ("art", "grs"): "school church bank college university hospital theater court club library "
    "academy market gallery house restaurant office factory station kitchen embassy",
}
SENTENCE_TEMPLATES = {
    "anm": ["A wild _ slipped away from us", "We watched a young _ feed", "The old _ had escaped"],
    "fod": ["They served us _ with rice", "She cooked the _ in butter", "We had _ for dinner"],
    "plt": ["A tall _ grew by the wall", "He planted a _ in spring", "The _ came into flower"],
    "sub": ["The table was made of _", "He sawed a plank of _", "They built the boat from _"],
    "art": ["They painted the _ white", "The roof of the _ leaked", "We walked past the _"],
    "grs": ["The _ voted to hire her", "The whole _ disagreed", "The _ announced its plans"],
}
CONTEXT_WORDS = (
    "river harbour bridge hill lake meadow forest valley coast island mill farm village castle "
    "tower canal marsh cliff quarry orchard ferry lighthouse crossroads waterfall"
)
ENTAILMENT_EXAMPLES = """\
idioms|She spilled the beans at lunch.|She told the secret at lunch.|She kept the secret at lunch.
metaphors|His words were daggers.|His words were hurtful.|His words were kind.
idioms|The exam was a piece of cake.|The exam was very easy.|The exam was very hard.
metaphors|The office is a furnace in July.|The office is hot in July.|The office is cold in July.
idioms|I feel under the weather today.|I feel unwell today.|I feel healthy today.
metaphors|The news lifted our spirits.|The news improved our mood.|The news spoilt our mood.
idioms|They see eye to eye on money.|They agree on money.|They quarrel over money.
metaphors|Prices soared after the storm.|Prices rose after the storm.|Prices fell after the storm.
idioms|We visit once in a blue moon.|We visit very rarely.|We visit very often."""
"""One per line: category, premise, entailed hypothesis, non-entailed hypothesis."""


def train_sworme(workspace: Workspace) -> None:
    """Build a synthetic corpus and dataset in `workspace`, and train a SWORME model on it.

    Each word has the same few context words in both its senses, which is the signal to learn.
    """
    rng, lines = random.Random(0), []
    for codes, words in ALTERNATIONS.items():
        for word in words.split():
            senses = reversed(workspace.meta_senses.get_word_codes(word).items())
            keys = {code: key for key, code in senses}
            context_words = rng.sample(CONTEXT_WORDS.split(), 4)
            for code in codes * 12 if keys.keys() >= set(codes) else ():
                context = "near the {} beyond the {} .".format(*rng.sample(context_words, 2))
                tokens = f"{rng.choice(SENTENCE_TEMPLATES[code])} {context}".split()
                tagged = [{"text": word, "key": keys[code]} if t == "_" else t for t in tokens]
                lines.append(json.dumps({"tokens": tagged}))
    corpus = workspace.project.directory.with_name("synthetic.jsonl")
    corpus.write_text("\n".join(lines), "utf-8")
    project_options = "--project", workspace.project.directory
    build_command = "sworme build --pos n --min-words 5 --tagged-by model --corpus"
    run_command(CHAINKIT, *build_command.split(), corpus, *project_options)
    train_command = "sworme train --name synthetic --alpha 0.2 --set pooling_steps=200"
    run_command(
        CHAINKIT, *train_command.split(), "--set", "substitution_steps=10", *project_options
    )


def predict_pairs(workspace: Workspace, trained_workspace: Workspace) -> None:
    """Copy two FLU runs from `trained_workspace` to `workspace`, with predictions on the
    examples."""
    runs = [
        item
        for item in list_finished_runs(trained_workspace.project)
        if get_task(item) == FluTask.IMPLI
    ]
    if len(runs) < 2:
        sys.exit("The FLU screenshot needs two runs of `chainkit flu train --task impli`.")
    examples = [
        EntailmentExample(premise, hypothesis, hypothesis == hypotheses[0], None, (category,))
        for category, premise, *hypotheses in (
            line.split("|") for line in ENTAILMENT_EXAMPLES.splitlines()
        )
        for hypothesis in hypotheses
    ]
    table_path = workspace.project.directory.with_name("pairs.tsv")
    rows = [("premise", "hypothesis"), *((item.premise, item.hypothesis) for item in examples)]
    table_path.write_text("\n".join(map("\t".join, rows)), "utf-8")
    for source in filter(None, [find_counterpart_run(runs[0], runs), runs[0]]):
        run_options = "--run", source.name, "--project", trained_workspace.project.directory
        predictions = json.loads(
            run_command(CHAINKIT, "flu", "predict", "--json", "--file", table_path, *run_options)
        )
        config = source.config
        copy = create_run_directory(
            workspace.project, config.kind, source.name, config.seed, config.options, {}
        )
        copy.history.path.write_bytes(source.history.path.read_bytes())
        probabilities = (prediction["probability"] for prediction in predictions)
        write_predictions(copy, list(map(EntailmentPrediction, examples, probabilities)))
