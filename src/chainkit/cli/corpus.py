"""`chainkit corpus`: sense-tag raw text, train and evaluate the tagger, and look up meta-senses."""

__lazy_modules__ = [
    "chainkit",
    "chainkit.corpus.readers.wsd",
    "chainkit.corpus.tagging",
    "chainkit.lexicon.meta_senses",
    "chainkit.runs.failures",
    "chainkit.tasks.tagger",
    "chainkit.tasks.tagger.data",
    "chainkit.tasks.tagger.evaluation",
    "chainkit.tasks.tagger.modeling.loading",
    "msgspec",
]

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from chainkit import downloads
from chainkit.cli.common import (
    JsonOption,
    ProjectOption,
    format_percent,
    open_workspace,
    print_json,
    print_message,
    print_table,
    print_warning,
)
from chainkit.cli.runs import DetachOption, launch_run
from chainkit.corpus.readers.wsd import read_keys, read_wsd
from chainkit.corpus.tagging import tag_files
from chainkit.lexicon.meta_senses import format_meta_sense
from chainkit.model_names import MINILM
from chainkit.runs.failures import require_models_extra
from chainkit.tasks.tagger import evaluation
from chainkit.tasks.tagger.data import create_run
from chainkit.tasks.tagger.evaluation import TaggerMetrics
from chainkit.tasks.tagger.modeling.loading import find_weights, load_tagger
from chainkit.text import format_count, sanitize_line

DEV_ID_PREFIX = "semeval2007."

app = typer.Typer(
    help="Tag nouns with WordNet senses (word sense disambiguation), and look up meta-senses.",
    epilog="Example: chainkit corpus tag novel.txt -o novel.jsonl",
    no_args_is_help=True,
)

TaggerRunOption = Annotated[
    str | None,
    typer.Option(
        "--run", metavar="RUN", help="Use this `corpus train` run instead of the shipped tagger."
    ),
]


class EvaluationSplit(StrEnum):
    """The splits of the WSD evaluation framework: SemEval-2007 is dev, and the rest is test."""

    DEV = "dev"
    TEST = "test"


@app.command("tag", epilog="Example: chainkit corpus tag novel.txt -o novel.jsonl")
def tag_corpus(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Input files: English plain text or WSD XML."),
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="PATH", help="Output file, in JSON Lines format."),
    ],
    keys: Annotated[
        bool, typer.Option("--keys", help="For WSD XML, write `instance-id sense-key` lines.")
    ] = False,
    restart: Annotated[
        bool,
        typer.Option(
            "--restart", help="Discard the partial output of an interrupted call and start again."
        ),
    ] = False,
    run: TaggerRunOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Tag each noun with a WordNet sense and a confidence. If interrupted, rerun to resume."""
    with open_workspace(project, allow_missing=True) as workspace:
        weights, progress = find_weights(workspace.project, run), workspace.progress
        counts = tag_files(
            files,
            output,
            weights,
            lambda: load_tagger(weights, progress).tag_passages,
            progress,
            keys,
            restart,
        )
    if as_json:
        print_json({"output": str(output)} | counts._asdict())
        return
    if counts.resumed_at:
        print_warning(f"Resumed after the first {format_count(counts.resumed_at, 'token')}.")
    print_message(
        f"Wrote {output}: "
        f"{format_count(counts.tags, 'noun')} tagged in {format_count(counts.tokens, 'token')}."
    )


@app.command("meta-senses", epilog="Example: chainkit corpus meta-senses chicken")
def list_meta_senses(
    word: Annotated[str, typer.Argument(metavar="WORD", help="The noun to look up.")],
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Print the CoreLex meta-sense of each sense of a noun."""
    with open_workspace(project, allow_missing=True) as workspace:
        meta_sense_index = workspace.meta_senses
        form = workspace.lexicon.resolve_form(word) or workspace.resolve_word(word)
        codes = meta_sense_index.get_word_codes(form)
        senses = workspace.lexicon.get_sense_facts(form)
    if as_json:
        print_json(codes)
        return
    rows = [
        (number, sense.key, format_meta_sense(codes[sense.key]), sanitize_line(sense.gloss))
        for number, sense in enumerate(senses, start=1)
    ]
    print_table(["", "sense key", "meta-sense", "gloss"], rows)


@app.command("eval", epilog="Example: chainkit corpus eval --on dev")
def evaluate_tagger(
    on: Annotated[
        EvaluationSplit,
        typer.Option(
            case_sensitive=False,
            help="Evaluation split: dev is SemEval-2007, test is the other four datasets.",
        ),
    ] = EvaluationSplit.TEST,
    run: TaggerRunOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Evaluate the tagger on the WSD framework's nouns, against the first-sense baseline."""
    with open_workspace(project, allow_missing=True) as workspace:
        weights = find_weights(workspace.project, run)
        directory = downloads.fetch_dataset("wsd-eval", workspace.progress)
        sentences = read_wsd(directory / "ALL.data.xml", read_keys(directory / "ALL.gold.key.txt"))
        gold = [
            sentence
            for sentence in sentences
            if (sentence.id or "").startswith(DEV_ID_PREFIX) == (on is EvaluationSplit.DEV)
        ]
        tagger = load_tagger(weights, workspace.progress)

        scores = evaluation.evaluate_tagger(tagger, gold, workspace.progress)
    if as_json:
        print_json({"on": str(on)} | msgspec.to_builtins(scores))
    else:
        _print_scores(on, scores)


@app.command("train", epilog="Example: chainkit corpus train --name tagger-1")
def train_tagger(
    encoder: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="BERT-style sentence encoder: a Hugging Face name or a directory."
        ),
    ] = MINILM,
    seed: Annotated[int, typer.Option(metavar="N", help="Random seed.")] = 0,
    name: Annotated[str | None, typer.Option(metavar="RUN", help="Name for the new run.")] = None,
    detach: DetachOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Train the sense tagger on SemCor. The defaults reproduce the shipped tagger."""
    require_models_extra()
    with open_workspace(project, allow_missing=True) as workspace:
        run = create_run(workspace.project, encoder, name, seed)
    launch_run(run, detach, as_json)


def _print_scores(split: EvaluationSplit, scores: TaggerMetrics) -> None:
    rows = [
        ("first sense", 1.0, scores.first_sense),
        ("tagger", 1.0, scores.tagger),
        *(
            (f"  confidence {subset.min_confidence} or more", subset.coverage, subset)
            for subset in scores.confident
        ),
        ("tagger, on raw text", 1.0, scores.raw_text),
    ]
    print_table(
        [
            f"{format_count(scores.nouns, 'noun')} ({split})",
            "coverage %",
            "sense %",
            "meta-sense %",
        ],
        [
            [label, *map(format_percent, (fraction, accuracy.sense, accuracy.meta_sense))]
            for label, fraction, accuracy in rows
        ],
    )
    recall, precision = map(format_percent, (scores.raw_text.recall, scores.raw_text.precision))
    print_message(
        f"\nOn raw text it detects {recall}% of the nouns, with a precision of {precision}%."
    )
