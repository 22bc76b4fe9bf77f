"""The request and response types of candidate ranking, and query validation.

`WorkerClient.stream_results(SWORME.name, run, query, RankingResult)` yields cumulative results. If
`run` is None, each has two columns: the encoder with the bundled adapter and without it.
"""

import re
from collections.abc import Iterable

from msgspec import Struct, field

from chainkit.corpus.usages import POS_NAMES
from chainkit.errors import UsageError
from chainkit.lexicon.meta_senses import load_meta_sense_table
from chainkit.normalization import normalize_text
from chainkit.text import normalize_form, sanitize_line

MAX_USER_CANDIDATES = 1000
MAX_SENTENCE_CHARACTERS = 5000
MAX_WORD_CHARACTERS = 60


class RankingQuery(Struct, frozen=True):
    """A request to rank the words that could replace `target` in `sentence`."""

    sentence: str
    target: str
    """A word or phrase of the sentence, as its surface form or its lemma."""
    start: int | None = None
    """The target's character offset in the sentence. None selects the first occurrence."""
    pos: str | None = None
    """`n`, `v` or `a`. If None it is inferred, as is `meta_sense`."""
    meta_sense: str | None = None
    user_candidates: tuple[str, ...] = ()
    """Additional candidates, which are ranked together with the default ones."""


class ResolvedTarget(Struct, frozen=True):
    """The analyzed target. `start` and `end` are character offsets in the query's sentence."""

    start: int
    end: int
    lemma: str
    pos: str
    meta_sense: str
    alternating_meta_senses: tuple[str, ...]
    """The meta-senses that alternate with `meta_sense`."""


class ScoredCandidate(Struct, frozen=True):
    """One row of a ranking."""

    candidate: str
    distance: float
    """Eq. 1: from 0 to 4 for the pretrained encoders, and unbounded for a run's model."""
    form: str
    """The form that was substituted: the candidate, inflected like the target."""
    meta_sense: str | None
    """The candidate's most frequent meta-sense, or None if it is not in the vocabulary."""
    attested: bool
    """Whether the candidate already has a sense in the target's meta-sense."""
    is_user_candidate: bool = field(name="own")


class ModelRanking(Struct, frozen=True):
    """One model's ranking of the candidates."""

    model_name: str
    """`ADAPTER`, `PRETRAINED` or a run's name."""
    label: str
    """The column heading, which states whether the model is a warm start."""
    rows: list[ScoredCandidate]
    """The candidates scored so far, in ascending order of distance."""


class RankingResult(Struct, frozen=True):
    """A partial or complete result, with one column per model."""

    target: ResolvedTarget
    columns: list[ModelRanking]
    candidate_count: int
    """The number of rows in each column when the result is complete."""
    skipped: tuple[str, ...] = ()
    """The user's candidates that the model cannot encode."""

    @property
    def is_complete(self) -> bool:
        """Whether every model has scored every candidate."""
        return all(len(column.rows) == self.candidate_count for column in self.columns)


def split_candidates(text: str) -> tuple[str, ...]:
    """Split `text` into unique, normalized candidates.

    The separators are commas, semicolons, tabs and newlines or, if there are none, spaces.
    """
    text = normalize_text(text)
    parts = re.split(r"[,;\t\n]", text) if re.search(r"[,;\t\n]", text) else text.split()
    return _normalize_candidates(parts)


def validate_query(query: RankingQuery) -> RankingQuery:
    """Return `query` normalized, with `pos` and `meta_sense` converted from names to codes.

    Raises `UsageError` if a field is too long, is not valid Unicode or has an unknown value.
    """
    for description, size, limit in (
        ("characters in the sentence", len(query.sentence), MAX_SENTENCE_CHARACTERS),
        ("characters in the target", len(query.target), MAX_WORD_CHARACTERS),
        (
            "characters in a candidate",
            max(map(len, query.user_candidates), default=0),
            MAX_WORD_CHARACTERS,
        ),
        ("custom candidates", len(query.user_candidates), MAX_USER_CANDIDATES),
    ):
        if size > limit:
            raise UsageError(
                f"Too many {description}: {size:,}",
                f"Ranking accepts up to {limit:,} {description}.",
            )
    if re.search(
        "[\ud800-\udfff]", "".join([query.sentence, query.target, *query.user_candidates])
    ):
        raise UsageError("The input is not Unicode text", "Set your terminal's encoding to UTF-8.")
    if not any(map(str.isalnum, query.target)):
        raise UsageError("The target has no letter or digit", "Give the word to replace.")
    meta_senses = {code: row.name for code, row in load_meta_sense_table().items()}
    return RankingQuery(
        query.sentence,
        query.target.strip(),
        query.start,
        _resolve_code(query.pos, POS_NAMES, "part of speech"),
        _resolve_code(query.meta_sense, meta_senses, "meta-sense"),
        _normalize_candidates(query.user_candidates),
    )


def _normalize_candidates(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(
        dict.fromkeys(filter(None, (normalize_form(normalize_text(word)) for word in words)))
    )


def _resolve_code(value: str | None, names: dict[str, str], description: str) -> str | None:
    if value is None:
        return None
    for code, name in names.items():
        if normalize_form(value) in (code, name):
            return code
    choices = ", ".join(f"{code} ({name})" for code, name in names.items())
    raise UsageError(
        f"Unknown {description} “{sanitize_line(value)[:40]}”", f"Valid values: {choices}."
    )
