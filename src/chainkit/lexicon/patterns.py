"""Regular polysemy: a source's edges, grouped by the meta-senses of their endpoints."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from chainkit.chains.model import Label, Sense, Verdict, Word
from chainkit.chains.source import Source
from chainkit.chains.strip import strip
from chainkit.drawing.slippage import FeatureRow, build_feature_rows
from chainkit.drawing.styled_text import get_plain_text
from chainkit.lexicon.meta_senses import MetaSenseMapper, format_meta_sense
from chainkit.text import format_count, normalize_form

EDGE_LABELS = (Label.METAPHOR, Label.METONYMY)
Labels = Sequence[Label]


class Pattern(NamedTuple):
    """A directed pair of meta-sense codes."""

    origin: str
    target: str

    def __str__(self) -> str:
        return f"{self.origin} → {self.target}"

    @property
    def reverse(self) -> "Pattern":
        """The pattern in the opposite direction."""
        return Pattern(self.target, self.origin)

    @property
    def full_name(self) -> str:
        """The codes with their names, such as `anm animal → fod food`."""
        return f"{format_meta_sense(self.origin)} → {format_meta_sense(self.target)}"


class PatternEdge(NamedTuple):
    """An edge between two senses of a stripped word, with its pattern."""

    pattern: Pattern
    label: Label
    word: Word
    parent: Sense
    sense: Sense


class PatternIndex:
    """The edges of `source`, indexed by pattern and by word. `meta_senses` supplies the codes.

    Words are stripped, because a virtual sense has no meta-sense. Only the first reading of each
    word is used, so that no word is counted twice.
    """

    def __init__(self, source: Source, meta_senses: MetaSenseMapper) -> None:
        self.source = source.name
        self.model_labelled = False
        self.unmapped_edge_count = 0
        """The number of edges with an endpoint that is not a WordNet 3.0 noun sense."""
        self._by_pattern: dict[Pattern, list[PatternEdge]] = {}
        self._by_word: dict[str, list[PatternEdge]] = {}
        first_readings: dict[str, Word] = {}
        for word in source:
            first_readings.setdefault(normalize_form(word.form), word)
        for form, word in sorted(first_readings.items()):
            self.model_labelled |= word.model_labelled
            parse = strip(word)
            for sense in parse.senses:
                if sense.label and sense.label in EDGE_LABELS and (parent := parse.parent(sense)):
                    origin, target = (
                        meta_senses.get_key_code(s.key or "") for s in (parent, sense)
                    )
                    if not (origin and target):
                        self.unmapped_edge_count += 1
                        continue
                    edge = PatternEdge(Pattern(origin, target), sense.label, word, parent, sense)
                    self._by_pattern.setdefault(edge.pattern, []).append(edge)
                    self._by_word.setdefault(form, []).append(edge)

    def get_edges(self, pattern: Pattern, labels: Labels = EDGE_LABELS) -> list[PatternEdge]:
        """Return the edges of `pattern` with one of `labels`, sorted by word."""
        return [edge for edge in self._by_pattern.get(pattern, ()) if edge.label in labels]

    def get_word_edges(self, form: str, labels: Labels = EDGE_LABELS) -> list[PatternEdge]:
        """Return the edges of the word `form` with one of `labels`."""
        return [
            edge for edge in self._by_word.get(normalize_form(form), ()) if edge.label in labels
        ]

    def count_edges(self, labels: Labels = EDGE_LABELS) -> dict[Pattern, int]:
        """Return the nonzero counts of edges with one of `labels` by pattern, in descending
        order."""
        negated_counts = (
            (-len(self.get_edges(pattern, labels)), pattern) for pattern in self._by_pattern
        )
        return {
            pattern: -edge_count for edge_count, pattern in sorted(negated_counts) if edge_count
        }

    def list_codes(self) -> list[str]:
        """Return the meta-sense codes that occur in any edge, most frequent first."""
        edge_counts: Counter[str] = Counter()
        for (origin, target), edge_count in self.count_edges().items():
            edge_counts[origin] += edge_count
            edge_counts[target] += edge_count
        return [code for code, _ in edge_counts.most_common()]

    def format_edge_counts(self, pattern: Pattern) -> str:
        """Format the edge counts of `pattern`, such as `2 metaphors, 58 metonymies`."""
        metaphors, metonymies = (len(self.get_edges(pattern, [label])) for label in EDGE_LABELS)
        metonymy_text = format_count(metonymies, "metonymy", "metonymies")
        return f"{format_count(metaphors, 'metaphor')}, {metonymy_text}"


def count_slippages(edges: Iterable[PatternEdge]) -> list[tuple[FeatureRow, int]]:
    """Return the kept, lost and modified features of the metaphors in `edges`.

    Each is paired with the number of words that have the same verdict and text, most frequent
    first.
    """
    groups: dict[tuple[Verdict, str], tuple[FeatureRow, set[str]]] = {}
    for edge in edges:
        sense = next(s for s in edge.word.senses if s.unsplit_id == edge.sense.id)
        for slippage in (
            build_feature_rows(edge.word, sense) if edge.label is Label.METAPHOR else ()
        ):
            if slippage.verdict and slippage.verdict is not Verdict.NEW:
                key = slippage.verdict, normalize_form(get_plain_text(slippage.line))
                groups.setdefault(key, (slippage, set()))[1].add(edge.word.form)
    return sorted(
        ((slippage, len(words)) for slippage, words in groups.values()), key=lambda row: -row[1]
    )
