"""LOS, UUAS and ULAS: the accuracy of one parse against another (ChainNet paper, §4.5 and §5.2)."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from chainkit.chains.model import Label, Sense, Word
from chainkit.chains.strip import strip
from chainkit.errors import ChainkitError
from chainkit.text import format_list

ROOT = ""
"""The head of every prototype."""

Edge = tuple[str, str]
Attachments = Mapping[str, tuple[Label | None, str]]
"""Each sense's label and head, by the sense's key."""


class SensesDifferError(ChainkitError):
    """Two readings of `form` cannot be compared, because only one has the senses `keys`."""

    def __init__(self, form: str, keys: Iterable[str]) -> None:
        super().__init__(
            f"The senses of “{form}” differ",
            f"Only one of the readings has {format_list(sorted(keys))}.",
        )


class Score(NamedTuple):
    """Match counts, which are summed over words for a micro-average.

    The metrics are None if `sense_count` is 0.
    """

    sense_count: int = 0
    correct_labels: int = 0
    correct_edges: int = 0
    correct_labelled_edges: int = 0

    @property
    def los(self) -> float | None:
        """The label-only score: the fraction of senses with the correct label."""
        return self.correct_labels / self.sense_count if self.sense_count else None

    @property
    def uuas(self) -> float | None:
        """The undirected unlabelled attachment score."""
        return self.correct_edges / self.sense_count if self.sense_count else None

    @property
    def ulas(self) -> float | None:
        """The undirected labelled attachment score."""
        return self.correct_labelled_edges / self.sense_count if self.sense_count else None

    @property
    def sort_key(self) -> tuple[int, int, int]:
        """Orders scores by UUAS, as in the paper. ULAS and then LOS break ties."""
        return self.correct_edges, self.correct_labelled_edges, self.correct_labels


def score_parse(gold: Word, predicted: Word) -> Score:
    """Score `predicted` against `gold`, after stripping both and matching their senses by key.

    Raise `SensesDifferError` if their sense keys differ.
    """
    gold_attachments, predicted_attachments = get_attachments(gold), get_attachments(predicted)
    if unmatched_keys := gold_attachments.keys() ^ predicted_attachments.keys():
        raise SensesDifferError(gold.form, unmatched_keys)
    return compare_attachments(gold_attachments, predicted_attachments)


def compute_best_score(gold: Iterable[Word], predicted: Iterable[Word]) -> Score:
    """Return the best score over all pairs of a `gold` reading and a `predicted` reading."""
    candidates = list(predicted)
    return max(
        (score_parse(g, p) for g in gold for p in candidates),
        key=lambda candidate_score: candidate_score.sort_key,
    )


def sum_scores(scores: Iterable[Score]) -> Score:
    """Sum the counts of `scores`. The metrics of the result are micro-averages over senses."""
    return Score(*map(sum, zip(*scores, strict=True)))


def get_match_key(sense: Sense) -> str:
    """Return the id that matches `sense` across readings: its key, or else its number."""
    return sense.key or sense.unsplit_id


def get_attachments(word: Word) -> Attachments:
    """Return the label and head of each sense of the stripped `word`."""
    stripped = strip(word)
    keys: dict[str | None, str] = {sense.id: get_match_key(sense) for sense in stripped.senses}
    return {
        keys[sense.id]: (sense.label, keys.get(sense.parent, ROOT)) for sense in stripped.senses
    }


def make_undirected_edge(sense: str, head: str) -> Edge:
    """Return the keys `sense` and `head` in sorted order.

    Edges are undirected so that another choice of prototype does not make a whole path incorrect.
    """
    return (sense, head) if sense < head else (head, sense)


def compare_attachments(first: Attachments, second: Attachments) -> Score:
    """Count the labels and edges that match in `first` and `second`, which have the same senses.

    Each sense has one edge. The edge of a prototype goes to `ROOT`.
    """
    second_edges = {make_undirected_edge(key, head): label for key, (label, head) in second.items()}
    labels = edges = labelled_edges = 0
    for key, (label, head) in first.items():
        labels += label is second[key][0]
        if (undirected_edge := make_undirected_edge(key, head)) in second_edges:
            edges += 1
            labelled_edges += label is second_edges[undirected_edge]
    return Score(len(first), labels, edges, labelled_edges)
