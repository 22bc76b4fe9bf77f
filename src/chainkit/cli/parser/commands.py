"""`chainkit parser`: train, evaluate and use polysemy parsers."""

__lazy_modules__ = [
    "chainkit.chains.model",
    "chainkit.chains.parses",
    "chainkit.cli.parser",
    "chainkit.formats.release",
    "chainkit.formats.word_lists",
    "chainkit.project.outputs",
    "chainkit.runs.failures",
    "chainkit.runs.run",
    "chainkit.storage.files",
    "chainkit.storage.input_tracking",
    "chainkit.tasks.parser.data",
    "chainkit.tasks.parser.evaluation",
    "chainkit.tasks.parser.source_scoring",
    "chainkit.tasks.parser.modeling.predict",
    "chainkit.workspace",
]

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from chainkit.chains.model import MODEL_LABELLED
from chainkit.chains.parses import TRAINING_WORDS, Parse
from chainkit.cli.common import (
    EncodingOption,
    JsonOption,
    ProjectOption,
    open_workspace,
    print_json,
    print_message,
    print_warning,
)
from chainkit.cli.parser import reports
from chainkit.cli.runs import DetachOption, launch_run
from chainkit.errors import ChainkitError, UsageError
from chainkit.formats.release import dump_release, read_release
from chainkit.formats.word_lists import read_word_list
from chainkit.project.outputs import check_overwrite_allowed, write_output
from chainkit.runs.failures import convert_error, require_models_extra
from chainkit.runs.run import Run, open_run
from chainkit.storage.files import is_stream
from chainkit.storage.input_tracking import track_inputs
from chainkit.tasks.parser.config import KIND, ParserArchitecture, ParserPreset, SplitName
from chainkit.tasks.parser.data import ParserTrainRequest, create_rebuild_run, create_run
from chainkit.tasks.parser.evaluation import compare_parsers, get_default_parser_name
from chainkit.tasks.parser.modeling.predict import ParserPredictor
from chainkit.tasks.parser.source_scoring import score_sources
from chainkit.text import format_count, format_list, normalize_form
from chainkit.workspace import Workspace

app = typer.Typer(
    help="Train, evaluate and run parsers that predict the chains between a word's senses.",
    epilog="Example: chainkit parser predict head -o head.json",
    no_args_is_help=True,
)

RunNameOption = Annotated[str | None, typer.Option(metavar="RUN", help="Name for the new run.")]
SeedOption = Annotated[int, typer.Option(metavar="N", help="Random seed.")]
SplitFileOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Data split: a JSON object with train, dev and test word lists."
    ),
]
GoldSourceOption = Annotated[
    str | None,
    typer.Option(
        metavar="SOURCE",
        help="Gold annotations: a source or a file. Default: the published ChainNet.",
    ),
]
EvaluationSplitOption = Annotated[
    SplitName, typer.Option(case_sensitive=False, help="Split to evaluate on.")
]
_PARSER_CHOICES_HELP = (
    "A run name, `weights` (the shipped parser), `model` (the shipped parses), "
    "or the baseline `star` or `random`."
)


@app.command("train", epilog="Example: chainkit parser train --model biaffine --name paper")
def train_parser(
    model: Annotated[
        ParserArchitecture,
        typer.Option(
            case_sensitive=False, help="Model architecture: chainkit's parser or a baseline."
        ),
    ] = ParserArchitecture.CHAINKIT,
    preset: Annotated[
        ParserPreset | None,
        typer.Option(
            case_sensitive=False, help="Hyperparameter preset. Default: chosen for the project."
        ),
    ] = None,
    source: GoldSourceOption = None,
    split: SplitFileOption = None,
    name: RunNameOption = None,
    seed: SeedOption = 0,
    encoder: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Sentence encoder: a Hugging Face name or a directory. Repeatable."
        ),
    ] = None,
    members: Annotated[
        int | None,
        typer.Option(min=1, max=100, metavar="N", help="Ensemble size: the number of models."),
    ] = None,
    epochs: Annotated[
        int | None,
        typer.Option(
            min=1, max=1000, metavar="N", help="Number of training epochs per ensemble member."
        ),
    ] = None,
    parse_all: Annotated[
        bool, typer.Option("--all", help="After training, parse all polysemous nouns of WordNet.")
    ] = False,
    detach: DetachOption = False,
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Train a parser. `chainkit runs` can watch, stop and resume the run."""
    request = ParserTrainRequest(
        model=model,
        preset=preset,
        source=source,
        split=split,
        encoders=tuple(encoder or ()),
        ensemble_size=members,
        epochs=epochs,
        parse_all=parse_all,
    )
    with open_workspace(project, encoding, allow_missing=True) as workspace:
        run, warnings = create_run(workspace, request, name, seed)
    print_warning(*warnings)
    launch_run(run, detach, as_json)


@app.command("eval", epilog="Example: chainkit parser eval parser-1 --on test")
def evaluate_parser(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[RUN]",
            help=f"{_PARSER_CHOICES_HELP} Default: the newest finished run, or else `weights`.",
        ),
    ] = None,
    on: EvaluationSplitOption = SplitName.DEV,
    source: GoldSourceOption = None,
    split: SplitFileOption = None,
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Evaluate a parser on held-out words, with confidence intervals and calibration."""
    with _open_model_workspace(project, encoding) as workspace:
        comparison = compare_parsers(
            workspace, _parse_words, [name or get_default_parser_name(workspace)], on, source, split
        )
    print_warning(*comparison.notes)
    reports.print_evaluation(comparison, as_json)


@app.command("compare", epilog="Example: chainkit parser compare weights star random --on test")
def run_comparison(
    names: Annotated[
        list[str],
        typer.Argument(metavar="RUN…", help=f"Two or more parsers. {_PARSER_CHOICES_HELP}"),
    ],
    on: EvaluationSplitOption = SplitName.DEV,
    source: GoldSourceOption = None,
    split: SplitFileOption = None,
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Compare parsers on the same words, with the paper's permutation test of significance."""
    if len({name.casefold().removeprefix("run:") for name in names}) < 2:
        raise UsageError(
            "At least 2 different parsers are required",
            f"Name two or more parsers. {_PARSER_CHOICES_HELP}",
        )
    with _open_model_workspace(project, encoding) as workspace:
        comparison = compare_parsers(workspace, _parse_words, names, on, source, split)
    print_warning(*comparison.notes)
    reports.print_comparison(comparison, as_json)


@app.command("score", epilog="Example: chainkit parser score chainnet parses.json")
def score_annotations(
    gold: Annotated[
        str, typer.Argument(metavar="GOLD", help="Gold annotations: a source or a file.")
    ],
    predicted: Annotated[
        str, typer.Argument(metavar="PREDICTED", help="Predicted annotations: a source or a file.")
    ],
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Score annotations against gold annotations, using the best-matching gold reading."""
    with open_workspace(project, encoding) as workspace:
        result = score_sources(
            workspace.open_source_or_file(gold), workspace.open_source_or_file(predicted)
        )
    print_warning(*result.notes)
    reports.print_scores(result, as_json)


@app.command("predict", epilog="Example: chainkit parser predict head line -o parses.json")
def predict_parses(
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Output file, in the ChainNet release format."
        ),
    ],
    word_arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[WORD…]", help="The words to parse.")
    ] = None,
    words: Annotated[
        Path | None, typer.Option(metavar="FILE", help="File of words to parse, one per line.")
    ] = None,
    all_words: Annotated[bool, typer.Option("--all", help="Parse all polysemous words.")] = False,
    run_name: Annotated[
        str | None,
        typer.Option(
            "--run", metavar="RUN", help="Run to predict with. Default: the shipped parser."
        ),
    ] = None,
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Parse words, and write the most probable forest of each, with its probabilities."""
    if not (word_arguments or words or all_words):
        raise UsageError(
            "No words to parse", "Pass words as arguments, or use --words FILE or --all."
        )
    _check_output(output, [words] if words else [])
    require_models_extra()
    with _open_model_workspace(project, encoding) as workspace:
        run = open_run(workspace.project, run_name, KIND) if run_name else None
        lexicon = workspace.lexicon
        listed_words = read_word_list(words, encoding, lexicon.resolve_form) if words else []
        forms = _resolve_words(workspace, [*(word_arguments or ()), *listed_words])
        if all_words:
            forms += (
                form for form, sense_count in lexicon.get_sense_counts().items() if sense_count > 1
            )

        predictor = ParserPredictor(workspace, run)
        parses, trained_on = predictor.parse_forms(forms), predictor.metadata.training_forms
        training_forms = [
            parse.form for parse in parses if normalize_form(parse.form) in trained_on
        ]
        metadata = {
            "resource": f"parses by {predictor.metadata.name}, {MODEL_LABELLED}",
            "labelling": MODEL_LABELLED,
            "lexicon": lexicon.name,
            TRAINING_WORDS: training_forms,
        }
        write_output(output, dump_release((parse.best for parse in parses), metadata))
    if training_forms:
        print_warning(
            f"The parser was trained on {len(training_forms):,} of these, so do not score them: "
            f"{format_list(training_forms)}."
        )
    if as_json:
        print_json(
            {"words": len(parses), "training_words": len(training_forms), "file": str(output)}
        )
    else:
        print_summary = print_warning if is_stream(output) else print_message
        print_summary(f"Wrote {format_count(len(parses), 'parse')} to {output}.")


@app.command("rebuild", epilog="Example: chainkit parser rebuild -o data")
def rebuild_shipped_parser(
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Output directory: data/ in a source checkout."
        ),
    ],
    preset: Annotated[
        ParserPreset,
        typer.Option(case_sensitive=False, help="Hyperparameter preset to cross-validate."),
    ] = ParserPreset.STRONG,
    name: RunNameOption = None,
    seed: SeedOption = 0,
    detach: DetachOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Run 5-fold cross-validation on ChainNet, and rebuild the shipped parses and weights."""
    with open_workspace(project, allow_missing=True) as workspace:
        run = create_rebuild_run(workspace, output, preset, name, seed)
    launch_run(run, detach, as_json)


@contextmanager
def _open_model_workspace(project: Path | None, encoding: str | None) -> Iterator[Workspace]:
    """Open the workspace, and convert model runtime and memory errors to user-facing errors."""
    with open_workspace(project, encoding) as workspace:
        try:
            yield workspace
        except (MemoryError, RuntimeError) as error:
            raise convert_error(error) from error


def _parse_words(workspace: Workspace, run: Run | None, forms: Sequence[str]) -> list[Parse]:
    return ParserPredictor(workspace, run).parse_forms(forms)


def _check_output(output: Path, inputs: list[Path]) -> None:
    """Raise if writing `output` would overwrite one of `inputs`, or human-labelled annotations."""
    check_overwrite_allowed(output, inputs)
    try:
        with track_inputs():  # inspecting the output does not make it an input
            existing_words = list(read_release(output)) if output.is_file() else []
    except ChainkitError:  # the file contains no annotations
        return
    if human_labelled_forms := [word.form for word in existing_words if not word.model_labelled]:
        raise UsageError(
            f"Cannot write {output}",
            "It contains annotations that are not model-labelled: "
            f"{format_list(human_labelled_forms)}. Choose another name for -o.",
        )


def _resolve_words(workspace: Workspace, words: list[str]) -> list[str]:
    """Return the lexicon form of each of `words`. Raises ChainkitError if any is unknown."""
    lexicon = workspace.lexicon
    forms = {word: lexicon.resolve_form(word) for word in words}
    if unknown_words := [word for word, form in forms.items() if form is None]:
        suggestions = lexicon.suggest_forms(unknown_words[0])
        raise ChainkitError(
            f"{lexicon.name} lacks {format_count(len(unknown_words), 'word')}: "
            f"{format_list(unknown_words)}",
            "Nothing was written."
            + (
                f" For “{unknown_words[0]}”, did you mean {', '.join(suggestions)}?"
                if suggestions
                else ""
            ),
        )
    return list(filter(None, forms.values()))
