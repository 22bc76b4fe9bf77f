"""The workspace: a project, its lexicon, and all sources that can be opened by name in it."""

from __future__ import annotations

__lazy_modules__ = [
    "chainkit.lexicon.meta_senses",
    "chainkit.sources",
    "chainkit.sources.file",
    "getpass",
]

import getpass
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from chainkit.chains.model import Label, Word
from chainkit.chains.source import Source
from chainkit.errors import ChainkitError, UsageError
from chainkit.lexicon.meta_senses import MetaSenseMapper
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.project import view_log
from chainkit.project.database import Project
from chainkit.project.names import WHOLE_PROJECT, resolve_annotator_name
from chainkit.project.sources import ProjectSource, list_project_sources
from chainkit.project.validation import require_project
from chainkit.settings import load_settings, update_settings
from chainkit.sources import published
from chainkit.sources.builtin import list_builtin_names, open_builtin_source
from chainkit.sources.context import SourceContext
from chainkit.sources.file import read_aligned_annotations
from chainkit.sources.names import MODEL, PUBLISHED, RUN, SAMPLE
from chainkit.storage.paths import get_default_project_directory, is_existing_path


class LookupResult(NamedTuple):
    """The readings of a word, and the name of the source that has them."""

    source: str | None
    """None if no source has the word. The reading then has the lexicon's unannotated senses."""
    readings: tuple[Word, ...]


class Workspace(SourceContext):
    """Opens the sources of `project`, and reports downloads and cache builds to `progress`."""

    def __init__(self, project: Project, progress: ProgressCallback = ignore_progress) -> None:
        super().__init__(project, progress)
        self._builtin_sources: dict[str, Source] = {}

    @classmethod
    def open(
        cls,
        directory: str | os.PathLike[str] | None = None,
        progress: ProgressCallback = ignore_progress,
        allow_missing: bool = False,
    ) -> Workspace:
        """Open the project in `directory`, or else in CHAINKIT_PROJECT, or else the default one.

        The project that CHAINKIT_PROJECT names must exist, unless `allow_missing`.
        """
        project_directory = (
            directory or os.environ.get("CHAINKIT_PROJECT") or get_default_project_directory()
        )
        project = Project(Path(project_directory))
        if not (directory or allow_missing):
            require_project(project)
        return cls(project, progress)

    @cached_property
    def meta_senses(self) -> MetaSenseMapper:
        """The meta-senses of WordNet. Raises `ChainkitError` if the project has its own lexicon."""
        return MetaSenseMapper(self.lexicon)

    def load_meta_senses(self) -> MetaSenseMapper:
        """Load the meta-senses now. Raises ChainkitError if the project has its own lexicon."""
        return self.meta_senses

    def list_source_names(self) -> list[str]:
        """Return the names of the sources that can be opened without a download."""
        return [*list_project_sources(self.project), *list_builtin_names(self)]

    def open_source(self, name: str) -> Source:
        """Open the source `name`, and download it on first use. A run is `run:NAME` or `NAME`.

        Raise `UsageError` if there is no such source.
        """
        if name in self._builtin_sources:
            return self._builtin_sources[name]
        if name == WHOLE_PROJECT:
            return ProjectSource(self.project)
        if (source := open_builtin_source(self, name)) is not None:
            if not name.startswith(f"{RUN}:"):  # not cached: a run changes during training
                self._builtin_sources[name] = source
            return source
        if (project_source := list_project_sources(self.project).get(name)) is not None:
            return project_source
        names = self.list_source_names()
        for candidate in [*names, PUBLISHED]:
            if candidate != name and candidate.casefold() in (
                name.casefold(),
                f"run:{name.casefold()}",
            ):
                return self.open_source(candidate)
        raise UsageError(
            f"No source is called “{name}”", f"Available sources: {', '.join(names) or 'none yet'}."
        )

    def open_source_or_file(self, name: str | os.PathLike[str]) -> Source:
        """Open the source `name` if there is one, or else read `name` as an annotation file."""
        # Listing every source to reject a file name would import all of their modules.
        is_file_name = bool(Path(name).suffix) and Path(name).is_file()
        if isinstance(name, str) and (
            not is_file_name or name in list_project_sources(self.project)
        ):
            try:
                return self.open_source(name)
            except UsageError:
                if not (Path(name).suffix or is_existing_path(Path(name))):
                    raise
        return self.read_file(Path(name))

    def read_file(self, path: Path) -> Source:
        """Read the annotation file `path`, in any format that chainkit imports."""
        return read_aligned_annotations(self, path)

    def get_default_source(self) -> str:
        """Return the name of the source to display when the user specifies none."""
        if not self.uses_wordnet:
            return WHOLE_PROJECT
        return PUBLISHED if published.list_names(self) else SAMPLE

    def look_up_word(self, form: str, source: str | None = None) -> LookupResult | None:
        """Look up `form` in `source`, then in the fallback sources, and then in the lexicon.

        Return None if none of them has the word.
        """
        for name in dict.fromkeys(filter(None, [source, *self._list_fallback_sources()])):
            if readings := self.open_source(name).readings(form):
                return LookupResult(name, readings)
        word = self.lexicon.get_word(form)
        if word and len(word.senses) == 1:  # a single sense must be the prototype
            word = replace(word, senses=(replace(word.senses[0], label=Label.PROTOTYPE),))
        return LookupResult(None, (word,)) if word else None

    def resolve_word(self, query: str, source: str | None = None) -> str:
        """Return the form that `query` matches, possibly as an inflection, with `source` tried
        first.

        Raise `ChainkitError` with spelling suggestions if there is no match.
        """
        result = self.look_up_word(query, source)
        if form := result.readings[0].form if result else self.lexicon.resolve_form(query):
            return form
        suggestions = self.lexicon.suggest_forms(query)
        raise ChainkitError(
            f"No word “{query}” in {self.lexicon.name}",
            f"Did you mean {', '.join(suggestions)}?"
            if suggestions
            else "Search it with `chainkit browse`.",
        )

    def _list_fallback_sources(self) -> list[str]:
        if not self.uses_wordnet:
            return [WHOLE_PROJECT]
        human_sources = [PUBLISHED] if self.get_default_source() == PUBLISHED else []
        return [*human_sources, WHOLE_PROJECT, SAMPLE, MODEL]

    @cached_property
    def annotator(self) -> str:
        """The annotator name last used in this project, or else the user's login name."""
        saved_name = load_settings().annotators.get(str(self.project.directory))
        try:
            return resolve_annotator_name(self.project, saved_name or _get_login_name())
        except UsageError:
            return "annotator"

    def set_annotator(self, name: str) -> None:
        """Set the annotator to `name` for this process only.

        It is not saved, because an adjudicator's name must not become the next annotator's default.
        """
        self.annotator = resolve_annotator_name(self.project, name)

    def save_annotator(self, name: str) -> None:
        """Set the annotator to `name`, and save it in the settings as this project's default."""
        self.set_annotator(name)
        with suppress(ChainkitError):  # the name applies to this process even if saving fails
            saved_names = load_settings().annotators | {str(self.project.directory): self.annotator}
            update_settings(annotators=saved_names)

    def record_views(self, views: Iterable[tuple[str, str]]) -> None:
        """Record `views`, pairs of a word and a source whose reading the annotator was shown."""
        with suppress(ChainkitError):  # a read-only project must remain viewable
            view_log.record_views(self.project, self.annotator, views)

    def get_viewed_sources(self, form: str) -> set[str]:
        """Return the sources in which `form` was viewed, under the annotator or the login name."""
        return view_log.get_viewed_sources(self.project, {self.annotator, _get_login_name()}, form)


def _get_login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "annotator"
