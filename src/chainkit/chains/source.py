"""The common interface of all sources of annotations."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from chainkit.chains.model import Word
from chainkit.text import normalize_form

Metadata = Mapping[str, Any]

_LOOKUP_COST = 3
"""The approximate cost of one database lookup, relative to reading one word in a full scan."""


class Source(ABC):
    """A collection of annotated words. Most have one reading; an adjudicated word may have more."""

    name: str

    @property
    def metadata(self) -> Metadata:
        """The attribution that is written in the header of an export."""
        return {"resource": self.name}

    @abstractmethod
    def forms(self) -> list[str]:
        """Return the form of each word once, in the order of the source."""

    @abstractmethod
    def readings(self, form: str) -> tuple[Word, ...]:
        """Return the equally valid readings of `form`. Letter case and underscores are ignored."""

    def __iter__(self) -> Iterator[Word]:
        """Iterate over every reading of every word."""
        for form in self.forms():
            yield from self.readings(form)

    def optimize_for_lookups(self, lookup_count: int) -> "Source":
        """Return an in-memory copy if that is faster for `lookup_count` lookups, or else `self`."""
        if isinstance(self, InMemorySource) or lookup_count * _LOOKUP_COST < len(self):
            return self
        return InMemorySource(self.name, self, self.metadata)

    def get(self, form: str) -> Word | None:
        """Return the first reading of `form`, or None if the source does not have the word."""
        return next(iter(self.readings(form)), None)

    def __getitem__(self, form: str) -> Word:
        if (word := self.get(form)) is None:
            raise KeyError(f"the source {self.name} has no word {form!r}")
        return word

    def __contains__(self, form: str) -> bool:
        return bool(self.readings(form))

    def __len__(self) -> int:
        return len(self.forms())


class InMemorySource(Source):
    """A source whose `words` are in memory, such as the content of a file."""

    def __init__(self, name: str, words: Iterable[Word], metadata: Metadata | None = None) -> None:
        self.name = name
        self.words = list(words)
        self._metadata = metadata

    @property
    def metadata(self) -> Metadata:
        return super().metadata if self._metadata is None else self._metadata

    @cached_property
    def _readings_by_form(self) -> dict[str, list[Word]]:
        by_form: dict[str, list[Word]] = {}
        for word in self.words:
            by_form.setdefault(word.form, []).append(word)
        return by_form

    @cached_property
    def _forms_by_normalized_form(self) -> dict[str, str]:
        return {normalize_form(form): form for form in reversed(self._readings_by_form)}

    def forms(self) -> list[str]:
        return list(self._readings_by_form)

    def readings(self, form: str) -> tuple[Word, ...]:
        spelling = (
            form
            if form in self._readings_by_form
            else self._forms_by_normalized_form.get(normalize_form(form), form)
        )
        return tuple(self._readings_by_form.get(spelling, ()))

    def __iter__(self) -> Iterator[Word]:
        return iter(self.words)
