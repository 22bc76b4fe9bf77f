"""Evaluating parsers against gold annotations, on words that they were not trained on."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from chainkit.chains.parses import Parse, ParseSource
from chainkit.chains.source import Source
from chainkit.errors import ChainkitError, UsageError
from chainkit.evaluation.parser_metrics import ParseEvaluation, evaluate_parses
from chainkit.project import submissions
from chainkit.runs.events import RunStatus
from chainkit.runs.run import Run, list_runs, open_run
from chainkit.sources.names import MODEL
from chainkit.tasks.parser.baselines import predict_baseline
from chainkit.tasks.parser.config import KIND, ParserArchitecture, SplitName
from chainkit.tasks.parser.data import load_run_gold, load_run_split
from chainkit.tasks.parser.gold import load_gold
from chainkit.tasks.parser.metadata import find_weights
from chainkit.tasks.parser.splits import read_split
from chainkit.text import format_count, format_list, normalize_form
from chainkit.workspace import Workspace

SHIPPED_WEIGHTS_NAME = "weights"
"""The parser name that selects the shipped weights. `model` selects the shipped parses."""

ParseFunction = Callable[[Workspace, Run | None, Sequence[str]], list[Parse]]
"""Parses word forms with the weights of a run, or with the shipped ones if the run is None."""


class EvaluatedParser(NamedTuple):
    """A parser to evaluate, with the normalized word forms that it was trained and validated on."""

    name: str
    parse_forms: Callable[[Sequence[str]], list[Parse]]
    training_forms: frozenset[str] = frozenset()
    validation_forms: frozenset[str] = frozenset()
    run: Run | None = None


class ParserComparison(NamedTuple):
    """The per-word outcomes of several parsers on the same words."""

    gold_name: str
    split_name: SplitName
    outcomes: dict[str, list[ParseEvaluation]]
    notes: list[str]


def get_default_parser_name(workspace: Workspace) -> str:
    """Return the name of the newest finished parser run, or else that of the shipped weights."""
    runs = list_runs(workspace.project, KIND)
    return next(
        (run.name for run in runs if run.get_status() is RunStatus.FINISHED), SHIPPED_WEIGHTS_NAME
    )


def resolve_parser(workspace: Workspace, name: str, parse_words: ParseFunction) -> EvaluatedParser:
    """Return the run called `name`, or else the baseline or shipped parser with that name.
    `parse_words` runs inference for those that have weights.
    """
    run_names = {run.name.casefold() for run in list_runs(workspace.project)}
    built_in = None if name.casefold() in run_names else name.casefold()
    if built_in in (ParserArchitecture.STAR, ParserArchitecture.RANDOM):

        def predict_baselines(forms: Sequence[str]) -> list[Parse]:
            words = filter(None, map(workspace.lexicon.get_word, forms))
            return [predict_baseline(ParserArchitecture(built_in), word, name) for word in words]

        return EvaluatedParser(built_in, predict_baselines)
    if built_in == MODEL:
        source = workspace.open_source(MODEL)
        assert isinstance(source, ParseSource)
        return EvaluatedParser(
            MODEL, lambda forms: list(filter(None, map(source.get_parse, forms)))
        )
    run = None if built_in == SHIPPED_WEIGHTS_NAME else open_run(workspace.project, name, KIND)
    _, metadata = find_weights(workspace, run)
    parse = partial(parse_words, workspace, run)
    return EvaluatedParser(
        run.name if run else SHIPPED_WEIGHTS_NAME,
        parse,
        metadata.training_forms,
        metadata.validation_forms,
        run,
    )


def compare_parsers(
    workspace: Workspace,
    parse_words: ParseFunction,
    names: Sequence[str],
    split_name: SplitName,
    source: str | None = None,
    split_file: Path | None = None,
) -> ParserComparison:
    """Score several parsers on the same words. Raise `ChainkitError` if one was trained on any.

    Args:
        workspace: Provides the runs, the lexicon and the gold sources.
        parse_words: Runs inference for the parsers that have weights.
        names: Names of runs, baselines or shipped parsers.
        split_name: The part of the split to score.
        source: The gold source's name or path. None: that of the runs, or else the default.
        split_file: A JSON split that replaces the default one.
    """
    parsers = list(
        {
            parser.name: parser
            for parser in (
                resolve_parser(workspace, parser_name, parse_words) for parser_name in names
            )
        }.values()
    )
    gold, split_name, forms, notes = _select_evaluation_words(
        workspace, parsers, split_name, source, split_file
    )
    if suggested_forms := _find_suggested_forms(workspace, gold, forms):
        forms = [form for form in forms if form not in suggested_forms]
        notes.append(
            f"Excluded {format_count(len(suggested_forms), 'word')} whose gold began as a parser's "
            f"suggestion: {format_list(sorted(suggested_forms))}."
        )
    if not forms:
        cause = (
            f"The source {gold.name} has no annotated word of two or more senses in “{split_name}”."
        )
        raise ChainkitError("No words to score on", " ".join([cause, *notes]))
    for name, _, training_forms, validation_forms, run in parsers:
        if leaked_forms := [form for form in forms if normalize_form(form) in training_forms]:
            raise ChainkitError(
                f"Refusing to score “{name}” on its training words",
                f"It trained on {len(leaked_forms):,} of these {format_count(len(forms), 'word')}: "
                f"{format_list(leaked_forms)}. Choose words that it has not seen.",
            )
        if validation_overlap := sum(normalize_form(form) in validation_forms for form in forms):
            notes.append(
                f"“{name}” selected its checkpoint on {validation_overlap:,} of these words, "
                "so its scores are slightly optimistic."
            )
        if run and (status := run.get_status()) is not RunStatus.FINISHED:
            notes.append(f"The run “{name}” is {status}: these are its best weights so far.")
    outcomes = {parser.name: evaluate_parses(gold, parser.parse_forms(forms)) for parser in parsers}
    return ParserComparison(gold.name, split_name, outcomes, notes)


def _find_suggested_forms(workspace: Workspace, gold: Source, forms: Sequence[str]) -> set[str]:
    """Return the `forms` with a gold reading whose annotator started from a parser's forest."""
    suggested = {
        (reading.annotator, normalize_form(reading.form))
        for submission in submissions.load_latest(workspace.project, round=None)
        if submission.suggestion
        for reading in submission.readings
    }
    return {
        form
        for form in forms
        if any(
            (reading.annotator, normalize_form(form)) in suggested
            for reading in gold.readings(form)
        )
    }


def _select_evaluation_words(
    workspace: Workspace,
    parsers: Sequence[EvaluatedParser],
    split_name: SplitName,
    source: str | None,
    split_file: Path | None,
) -> tuple[Source, SplitName, list[str], list[str]]:
    """Return the gold source, the split name, the forms to score and notes for the user. The runs'
    stored gold and splits apply unless `source` or `split_file` is given.
    """
    runs = [
        parser.run for parser in parsers if parser.run and load_run_split(parser.run).list_words()
    ]
    gold: Source
    if runs and not source and not split_file:
        gold, (forms, *other_splits) = (
            load_run_gold(runs[0]),
            [load_run_split(run).get_words(split_name) for run in runs],
        )
        common_forms = set(forms).intersection(*other_splits)
        if splits_differ := len(common_forms) < len(set(forms).union(*other_splits)):
            forms = [form for form in forms if form in common_forms]
        return (
            gold,
            split_name,
            forms,
            ["The runs' splits differ: only their common words are scored."] * splits_differ,
        )

    if not source and runs:
        source = runs[0].config.options["source"]
    gold_data = load_gold(workspace, source)
    gold, notes = gold_data.words, gold_data.notes
    if split_file:
        return (
            gold,
            split_name,
            read_split(split_file, set(gold.forms()), gold.name).get_words(split_name),
            notes,
        )
    if gold_data.published:
        return gold, split_name, gold_data.create_split().get_words(split_name), notes
    if split_name is SplitName.TRAIN:
        raise UsageError(f"The source {gold.name} has no split", "Give one with --split FILE.")
    seen_forms, description = (
        frozenset[str]().union(*(parser.training_forms for parser in parsers)),
        "training word",
    )
    if split_name is not SplitName.ALL:
        seen_forms, description = (
            seen_forms.union(*(parser.validation_forms for parser in parsers)),
            "training or dev word",
        )
    if excluded_forms := [form for form in gold.forms() if normalize_form(form) in seen_forms]:
        notes.append(
            f"Excluded {format_count(len(excluded_forms), description)}: "
            f"{format_list(excluded_forms)}."
        )
    if forms := [form for form in gold.forms() if normalize_form(form) not in seen_forms]:
        notes.append(f"The source {gold.name} has no split, so every unseen word is scored.")
    return gold, SplitName.ALL, forms, notes
