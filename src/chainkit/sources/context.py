"""The interface that a source requires from the workspace that opens it."""

__lazy_modules__ = ["chainkit.lexicon.lexicon", "chainkit.project.inventory"]

from abc import ABC, abstractmethod
from functools import cached_property

from chainkit.chains.source import Source
from chainkit.lexicon.lexicon import Lexicon
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.project.database import Project
from chainkit.project.inventory import has_own_lexicon, open_lexicon


class SourceContext(ABC):
    """A project, its lexicon and a way to open other sources. `Workspace` implements it."""

    def __init__(self, project: Project, progress: ProgressCallback = ignore_progress) -> None:
        self.project = project
        self.progress = progress
        self.encoding: str | None = None
        """The encoding of the user's tables, if it is not a Unicode encoding."""

    @cached_property
    def uses_wordnet(self) -> bool:
        """Whether the project uses WordNet instead of a custom lexicon."""
        return not has_own_lexicon(self.project)

    @cached_property
    def lexicon(self) -> Lexicon:
        """The project's lexicon, downloaded and indexed on first use."""
        return open_lexicon(self.project, self.progress)

    def load_lexicon(self) -> Lexicon:
        """Fetch and build the lexicon now, so that its progress and errors are reported here."""
        return self.lexicon

    @abstractmethod
    def open_source(self, name: str) -> Source:
        """Open the source called `name`."""
