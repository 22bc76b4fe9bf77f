"""Selecting the words of a batch from a workspace's lexicon, a word list or a source."""

from collections.abc import Iterable
from pathlib import Path

from chainkit.chains.source import Source
from chainkit.errors import ChainkitError
from chainkit.evaluation.scores import get_attachments
from chainkit.formats.frequencies import read_frequencies
from chainkit.formats.word_lists import read_word_list
from chainkit.project import sampling
from chainkit.text import format_count, format_list, normalize_form
from chainkit.workspace import Workspace

DEFAULT_BATCH_SIZE = 100
DEFAULT_SCREENING_SIZE = 10


class WordSelector:
    """Filters and ranks candidate words for a batch.

    The `select_*` methods return at most `size` words. If `size` is None, they return all words of
    a word list, or else the default number.

    Args:
        workspace: Provides the lexicon and the table encoding.
        seed: The sampling seed.
        word_list: A file of candidates. Defaults to the words that pass the paper's filter.
        max_senses: The filter's limit on senses per word. Ignored with `word_list`.
    """

    def __init__(
        self,
        workspace: Workspace,
        seed: int,
        word_list: Path | None = None,
        max_senses: int = sampling.DEFAULT_MAX_SENSES,
    ) -> None:
        self.notes: list[str] = []
        """Messages on which words were skipped, and why."""
        self._lexicon = workspace.lexicon
        self._seed = seed
        self._word_list_path = word_list
        self._encoding = workspace.encoding
        self._candidates: dict[str, float] = {}
        if word_list is None:
            self._candidates = sampling.find_eligible_words(self._lexicon, max_senses)
        else:
            self._load_word_list(word_list)

    def exclude_words(self, forms: Iterable[str], reason: str) -> None:
        """Remove `forms` from the candidates. `reason` begins the note that lists them."""
        excluded_forms = set(map(normalize_form, forms))
        removed_forms = [
            form for form in self._candidates if normalize_form(form) in excluded_forms
        ]
        for form in removed_forms:
            del self._candidates[form]
        if removed_forms and (self._word_list_path or not self._candidates):
            self.notes.append(f"{reason}, so skipped: {format_list(removed_forms)}.")

    def select_in_order(self, size: int | None) -> list[str]:
        """Return the first `size` candidates in their original order."""
        return self._take_top_words(list(self._candidates), size)

    def select_by_frequency(self, size: int | None, frequency_list: Path | None) -> list[str]:
        """Sample `size` words, weighted by `frequency_list` or else the lexicon's tag counts."""
        weights = self._candidates if frequency_list is None else self._load_weights(frequency_list)
        sampled_forms = self._take_top_words(
            sampling.sample_by_frequency(weights, self._seed), size
        )
        zero_count_forms = [form for form in sampled_forms if not weights[form]]
        if zero_count_forms and (frequency_list or any(weights.values())):
            self.notes.append(
                f"No frequency, so sampled uniformly: {format_list(zero_count_forms)}."
            )
        return sampled_forms

    def select_by_uncertainty(self, size: int | None, parses: Source) -> list[str]:
        """Return the `size` words with the most uncertain parses in `parses`."""
        ranked = sampling.rank_by_uncertainty(list(self._candidates), parses)
        self.exclude_words(
            self._candidates.keys() - ranked, f"With no probabilities in {parses.name}"
        )
        return self._take_top_words(ranked, size)

    def select_for_screening(self, size: int | None, reference: Source) -> list[str]:
        """Sample `size` words that `reference` marks as known and has the lexicon's senses for."""
        reference = reference.optimize_for_lookups(len(self._candidates))
        reference_forms = set(map(normalize_form, reference.forms()))
        valid_forms = [
            f
            for f in self._candidates
            if normalize_form(f) in reference_forms and self._has_valid_reference(f, reference)
        ]
        self.exclude_words(
            self._candidates.keys() - valid_forms, f"With no answer in {reference.name}"
        )
        return self._take_top_words(
            sampling.sample_by_frequency(self._candidates, self._seed), size, DEFAULT_SCREENING_SIZE
        )

    def _has_valid_reference(self, form: str, reference: Source) -> bool:
        keys = {sense.key for sense in self._lexicon.get_sense_facts(form)}
        return all(w.known and get_attachments(w).keys() == keys for w in reference.readings(form))

    def _load_word_list(self, path: Path) -> None:
        unknown, respelled, monosemous = [], [], []
        for entry in read_word_list(path, self._encoding, self._lexicon.resolve_form):
            if (form := self._lexicon.resolve_form(entry)) is None:
                unknown.append(entry)
            elif len(self._lexicon.get_sense_facts(form)) < sampling.MIN_SENSES:
                monosemous.append(form)
            else:
                self._candidates[form] = 0
                if normalize_form(form) != normalize_form(entry):
                    respelled.append(f"{entry} as {form}")
        words_by_label = {
            f"Not in {self._lexicon.name}, so skipped": unknown,
            "With only one sense, so skipped": monosemous,
            "Read": respelled,
        }
        self.notes += (
            f"{label}: {format_list(words, 10)}."
            for label, words in words_by_label.items()
            if words
        )

    def _load_weights(self, path: Path) -> dict[str, float]:
        frequencies: dict[str, float] = {}
        for word, frequency in read_frequencies(path, self._encoding).items():
            frequencies[normalize_form(word)] = frequencies.get(normalize_form(word), 0) + frequency
        weights = {form: frequencies.get(normalize_form(form), 0) for form in self._candidates}
        if weights and not any(weights.values()):
            cause = (
                f"It has no count for any candidate word, such as {format_list(list(weights), 3)}."
            )
            raise ChainkitError(f"Cannot sample by {path}", cause)
        return weights

    def _take_top_words(
        self, ranked: list[str], size: int | None, default_size: int = DEFAULT_BATCH_SIZE
    ) -> list[str]:
        if not ranked:
            cause = "\n".join(self.notes) or f"No word of {self._lexicon.name} passes the filter."
            raise ChainkitError("No words to assign", cause)
        if size is not None and size > len(ranked):
            self.notes.append(
                f"There were only {format_count(len(ranked), 'word')} to choose from."
            )
        return ranked[: size or (None if self._word_list_path else default_size)]
