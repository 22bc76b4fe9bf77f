"""The raters whose readings are compared."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from chainkit.chains.model import Word
from chainkit.chains.source import Metadata
from chainkit.text import format_count, format_list, normalize_form

MAX_RATERS = 60
"""The cost of a report is quadratic in the number of raters."""


class Rater(NamedTuple):
    """A named set of readings: an annotator, one pass of an annotator, or a file."""

    name: str
    words: Sequence[Word]
    """Several readings of one word are equally valid."""
    credit: Metadata | None = None
    """The attribution of the file or dataset. None for an annotator of the project."""

    @property
    def model_labelled(self) -> bool:
        return any(word.model_labelled for word in self.words)


class RaterPanel(NamedTuple):
    """Groups of raters. Raters are compared within their group, and metrics are averaged over
    groups.

    Inter-annotator agreement has one group. For intra-annotator agreement, each annotator's two
    passes are a group.
    """

    groups: Sequence[Sequence[Rater]]
    notes: Sequence[str] = ()
    """Caveats about the raters, which are displayed with the metrics."""
    is_intra_annotator: bool = False
    hidden_forms: frozenset[str] = frozenset()
    """Normalized forms that are included in the metrics, but that no report may name."""

    def is_visible(self, form: str) -> bool:
        """Return whether a report may name the word `form`."""
        return normalize_form(form) not in self.hidden_forms

    @property
    def raters(self) -> list[Rater]:
        return [rater for group in self.groups for rater in group]


def group_readings_by_word(raters: Sequence[Rater]) -> Iterable[dict[int, list[Word]]]:
    """Return, for each word, its readings by index into `raters`.

    Spellings such as `Ice_cream` and `ice cream` are one word, unless one rater has both.
    """
    normalized_forms = {
        form: normalize_form(form) for form in {w.form for rater in raters for w in rater.words}
    }
    ambiguous_forms = set()
    for rater in raters:
        spellings: dict[str, str] = {}
        for word in rater.words:
            if spellings.setdefault(normalized_forms[word.form], word.form) != word.form:
                ambiguous_forms.add(normalized_forms[word.form])
    words: dict[str, dict[int, list[Word]]] = {}
    for rater_index, rater in enumerate(raters):
        for word in rater.words:
            key = (
                word.form
                if normalized_forms[word.form] in ambiguous_forms
                else normalized_forms[word.form]
            )
            words.setdefault(key, {}).setdefault(rater_index, []).append(word)
    return words.values()


def format_word_list(forms: Sequence[str]) -> str:
    """Format the number of `forms`, followed by the first three."""
    return f"{format_count(len(forms), 'word')} ({format_list(forms, 3)})"
