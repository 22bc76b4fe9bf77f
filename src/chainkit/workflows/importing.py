"""Importing annotation files and hand-ins, with checks against the project's lexicon."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from chainkit.chains.model import Word
from chainkit.chains.sense_key import is_noun_key
from chainkit.chains.source import Source
from chainkit.errors import ChainkitError, UnavailableError, UsageError
from chainkit.project import bundles, merging
from chainkit.project.attribution import AnnotationFile
from chainkit.project.importing import ImportResult, import_files
from chainkit.sources.alignment import align_senses, has_other_definitions, has_same_keys
from chainkit.sources.file import read_files
from chainkit.text import format_count, format_list
from chainkit.workspace import Workspace


class ImportReport(NamedTuple):
    """The result of an import, and how its words differed from the lexicon."""

    imported: ImportResult
    """The combined result for the hand-ins and the other files."""
    diverged: list[str]
    foreign: list[str] | None
    """The words whose senses differ from the lexicon's, or None if WordNet was unavailable."""
    renumbered: list[str]
    """The words whose senses were matched by definition, and given the lexicon's ids."""
    redefined: list[str]
    """The words that match the lexicon by their sense ids, but not by their definitions."""


class LexiconMismatches(NamedTuple):
    """The last three fields of ImportReport."""

    foreign: list[str] | None
    renumbered: list[str]
    redefined: list[str]


def import_paths(
    workspace: Workspace,
    paths: Sequence[Path],
    name: str | None = None,
    allow_foreign: bool = False,
    overwrite: bool = False,
) -> ImportReport:
    """Import `paths` into the project of `workspace` in one transaction.

    Args:
        workspace: The workspace to import into.
        paths: Annotation files, edge-list directories and hand-ins.
        name: The source to store the words under, instead of their annotators' names.
        allow_foreign: Accept other projects' hand-ins, and senses that are not in the lexicon.
        overwrite: Make each word current exactly as in the file, even if that removes data.
    """
    project = workspace.project
    bundles_by_path = {path: bundles.read_bundle(path) for path in paths if bundles.is_bundle(path)}
    for path, bundle in bundles_by_path.items():
        if isinstance(bundle, bundles.HandOut):
            raise UsageError(
                f"Cannot import {path}",
                f"It is the hand-out that {bundle.annotator} opens with `chainkit queue open`. "
                "Their work is in the file that `chainkit queue hand-in` writes.",
            )
        if not allow_foreign:
            merging.require_same_project(project, path, bundle)
    files = read_files(workspace, [path for path in paths if path not in bundles_by_path])
    for path, source in files.items():
        if not len(source):
            raise ChainkitError(f"Cannot import {path}", "It has no words.")
    aligned_files, mismatches = _align_files(workspace, files, allow_foreign)
    diverged = []
    # Without an outer transaction, import_files validates before locking or creating the project.
    with project.begin_transaction() if bundles_by_path else nullcontext():
        imported = import_files(project, aligned_files, name, overwrite)
        for path, bundle in bundles_by_path.items():
            merged = merging.merge_bundle(project, path, bundle, name)
            imported.added[merged.annotator] += merged.added_count
            unchanged_count = imported.unchanged_count + merged.unchanged_count
            imported = imported._replace(added=+imported.added, unchanged_count=unchanged_count)
            diverged += merged.diverged
    return ImportReport(imported, diverged, *mismatches)


def _align_files(
    workspace: Workspace, files: Mapping[Path, Source], allow_foreign: bool
) -> tuple[Mapping[Path, Source], LexiconMismatches]:
    """Return `files` with the lexicon's spellings and sense ids, and the mismatches found.

    A project with a custom lexicon rejects other senses unless `allow_foreign`. A WordNet project
    only reports them, since it is also used to inspect arbitrary files.
    """
    aligned_files = {}
    foreign: list[str] = []
    renumbered: dict[str, None] = {}
    redefined: dict[str, None] = {}
    for path, source in files.items():
        try:
            matches = [(word, _match_lexicon(workspace, word)) for word in source]
        except UnavailableError:
            return files, LexiconMismatches(None, [], [])
        forms = list(dict.fromkeys(word.form for word, match in matches if match is None))
        if forms and not (allow_foreign or workspace.uses_wordnet):
            raise ChainkitError(
                f"Cannot import {path}",
                f"It has {format_count(len(forms), 'word')} whose senses are not those of this "
                f"project's lexicon, {workspace.lexicon.name}: {format_list(forms)}. Select its "
                "project with --project, or import them anyway with --allow-foreign.",
            )
        foreign += forms
        words = []
        for word, match in matches:
            if match is None:
                words.append(word)
                continue
            aligned, lexicon_word = match
            if aligned != word and any(sense.key for sense in word.senses):
                renumbered[lexicon_word.form] = None
            if not workspace.uses_wordnet and has_other_definitions(word, lexicon_word):
                redefined[lexicon_word.form] = None
            words.append(_replace_form(aligned, lexicon_word.form))
        aligned_files[path] = AnnotationFile.from_source(source, words)
    return aligned_files, LexiconMismatches(foreign, list(renumbered), list(redefined))


def _match_lexicon(workspace: Workspace, word: Word) -> tuple[Word, Word] | None:
    """Return `word` with the lexicon's sense ids and the lexicon's word, or None on a mismatch."""
    # A key that is not a WordNet noun key can be rejected without downloading WordNet.
    keys = (sense.key for sense in word.senses if not sense.virtual)
    if workspace.uses_wordnet and not all(map(is_noun_key, keys)):
        return None
    if (lexicon_word := workspace.lexicon.get_word(word.form)) is None:
        return None
    if workspace.uses_wordnet:
        return (word, lexicon_word) if has_same_keys(word, lexicon_word) else None
    aligned = align_senses(word, lexicon_word)
    return (aligned, lexicon_word) if aligned else None


def _replace_form(word: Word, form: str) -> Word:
    if form == word.form:
        return word
    return replace(word, form=form, senses=tuple(replace(s, form=form) for s in word.senses))
