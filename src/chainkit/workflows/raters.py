"""Building agreement panels whose raters are sources and files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from chainkit.chains.model import Word
from chainkit.chains.source import Source
from chainkit.errors import UsageError
from chainkit.evaluation.agreement.raters import Rater, RaterPanel, format_word_list
from chainkit.project.adjudication import is_adjudicated, list_annotators
from chainkit.project.names import ADJUDICATED, REPEAT_SUFFIX, WHOLE_PROJECT
from chainkit.project.queues import find_blind_forms
from chainkit.project.sources import ProjectSource
from chainkit.text import format_count, normalize_form
from chainkit.workspace import Workspace

UNNAMED_ANNOTATOR = "unnamed"


def build_inter_rater_panel(
    workspace: Workspace,
    names: Sequence[str] = (),
    by_annotator: bool = False,
    unblind: bool = True,
) -> RaterPanel:
    """Build a panel for agreement between raters.

    A source is split by annotator if two of its annotators annotated the same word, or if it is the
    only source. Otherwise it is one rater, as ChainNet is.

    Args:
        workspace: The workspace that opens the sources.
        names: Source names or file paths. Defaults to the project's annotators.
        by_annotator: Always split sources by annotator.
        unblind: If False, the words in the user's blind queues are the panel's `hidden_forms`.
    """
    project_annotators = list_annotators(workspace.project)
    requested_names = [
        expanded_name
        for name in names or [WHOLE_PROJECT]
        for expanded_name in (project_annotators if name == WHOLE_PROJECT else [name])
    ]
    sources = [workspace.open_source_or_file(name) for name in requested_names]
    name_counts = Counter(source.name for source in sources)
    notes: list[str] = []
    raters: dict[str, Rater] = {}
    for requested_name, source in zip(requested_names, sources, strict=True):
        is_ambiguous = name_counts[source.name] > 1 or source.name in project_annotators
        name = requested_name if is_ambiguous and Path(requested_name).is_file() else source.name
        credit = None if isinstance(source, ProjectSource) else source.metadata
        for rater in _iter_raters(name, source, by_annotator or len(requested_names) == 1, notes):
            unique_name, number = rater.name, 1
            while unique_name in raters:
                number += 1
                unique_name = f"{rater.name} ({number})"
                notes.append(f"{rater.name} is named more than once, and each is a rater.")
            raters[unique_name] = rater._replace(name=unique_name, credit=credit)
    return _build_panel(workspace, [list(raters.values())], sources, notes, unblind)


def build_intra_rater_panel(
    workspace: Workspace, names: Sequence[str] = (), unblind: bool = True
) -> RaterPanel:
    """Build a panel that compares each annotator's repeats with their first pass.

    `names` defaults to all annotators with repeats. `unblind` is as in `build_inter_rater_panel`.
    """
    available_names = workspace.list_source_names()
    repeat_annotators = [
        name
        for name in list_annotators(workspace.project)
        if name + REPEAT_SUFFIX in available_names
    ]
    groups, sources = [], []
    requested_names = (workspace.open_source(name).name for name in names or repeat_annotators)
    for name in dict.fromkeys(name.removesuffix(REPEAT_SUFFIX) for name in requested_names):
        if name + REPEAT_SUFFIX not in workspace.list_source_names():
            raise UsageError(
                f"{name} has repeated no word",
                "Intra-annotator agreement requires repeats. Use `queue create --repeats`.",
            )
        first_pass, repeat_pass = (
            workspace.open_source(name),
            workspace.open_source(name + REPEAT_SUFFIX),
        )
        repeated_forms = set(map(normalize_form, repeat_pass.forms()))
        first_pass_words = [
            word for word in first_pass if normalize_form(word.form) in repeated_forms
        ]
        groups.append(
            [Rater(first_pass.name, first_pass_words), Rater(repeat_pass.name, list(repeat_pass))]
        )
        sources += [first_pass, repeat_pass]
    return _build_panel(workspace, groups, sources, [], unblind)._replace(is_intra_annotator=True)


def _iter_raters(
    name: str, source: Source, always_split: bool, notes: list[str]
) -> Iterator[Rater]:
    words = list(source)
    words_by_annotator: dict[str, list[Word]] = {}
    for word in words:
        annotator = ADJUDICATED if is_adjudicated(word) else word.annotator or UNNAMED_ANNOTATOR
        words_by_annotator.setdefault(annotator, []).append(word)
    forms = [
        form
        for annotator_words in words_by_annotator.values()
        for form in {word.form for word in annotator_words}
    ]
    if source.name == ADJUDICATED and isinstance(source, ProjectSource):
        yield Rater(name, words)
    elif len(words_by_annotator) > 1 and (always_split or len(forms) > len(set(forms))):
        for annotator in sorted(words_by_annotator):
            yield _build_deduplicated_rater(
                f"{name}/{annotator}", words_by_annotator[annotator], notes
            )
    else:
        if len(words_by_annotator) > 1:
            annotator_count_text = format_count(len(words_by_annotator), "annotator")
            notes.append(
                f"{name} is one rater, as its {annotator_count_text} have no word in common."
            )
        yield _build_deduplicated_rater(name, words, notes)


def _build_deduplicated_rater(name: str, words: Sequence[Word], notes: list[str]) -> Rater:
    """Build a rater with the last version of each word, and all adjudicated readings.

    Only adjudicated readings are equally valid. Using the best match among other versions would
    inflate agreement.
    """
    latest_words = {word.form: word for word in words if not is_adjudicated(word)}
    if duplicate_forms := [
        w.form for w in words if not is_adjudicated(w) and latest_words[w.form] != w
    ]:
        duplicate_forms = list(dict.fromkeys(duplicate_forms))
        notes.append(
            f"{name} has more than one version of {format_word_list(duplicate_forms)}; "
            "the last is used."
        )
    return Rater(name, [*latest_words.values(), *filter(is_adjudicated, words)])


def _build_panel(
    workspace: Workspace,
    groups: list[list[Rater]],
    sources: Sequence[Source],
    notes: list[str],
    unblind: bool,
) -> RaterPanel:
    hidden_forms: frozenset[str] = frozenset()
    if not unblind and any(isinstance(source, ProjectSource) for source in sources):
        hidden_forms = find_blind_forms(workspace.project, workspace.annotator)
    raters = [rater for group in groups for rater in group]
    if model_raters := [rater.name for rater in raters if rater.model_labelled]:
        notes.append(f"Model-labelled, not people's work: {', '.join(model_raters)}.")
    rater_counts = Counter(form for rater in raters for form in {word.form for word in rater.words})
    for source in sources:
        if isinstance(source, ProjectSource) and source.name != ADJUDICATED:
            unblinded_forms = [
                s.word.form for s in source.get_submissions() if s.viewed_sources or s.suggestion
            ]
            if shared_forms := [form for form in unblinded_forms if rater_counts[form] > 1]:
                summary = (
                    format_count(len(shared_forms), "word")
                    if hidden_forms
                    else format_word_list(shared_forms)
                )
                notes.append(f"{source.name} had seen another reading of {summary}.")
    return RaterPanel(groups, list(dict.fromkeys(notes)), hidden_forms=hidden_forms)
