"""Wu-Palmer similarity between meta-senses (SWORME paper, §5.3)."""

from statistics import fmean

from chainkit.lexicon.lexicon import Lexicon
from chainkit.lexicon.meta_senses import MetaSenseMapper, load_meta_sense_table


class WuPalmerSimilarity:
    """Computes similarities in the hypernym hierarchy of `lexicon`, which must be WordNet."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon, self._meta_senses = lexicon, MetaSenseMapper(lexicon)

    def score_alternation(self, alternation: str) -> float:
        """Return the mean similarity between the anchor synsets of `alternation`'s meta-senses."""
        first_anchors, second_anchors = map(self._get_anchor_synsets, alternation.split("-"))
        return fmean(
            self.score_synsets(first, second)
            for first in first_anchors
            for second in second_anchors
        )

    def score_synsets(self, first: str, second: str) -> float:
        """Return 2 × depth(LCS) / (depth(`first`) + depth(`second`)).

        LCS is the least common subsumer, the deepest shared hypernym. The two synsets' depths are
        measured along paths through it. The root has depth 1.
        """
        first_distances = self._compute_ancestor_distances(first)
        second_distances = self._compute_ancestor_distances(second)
        depth, negated_distance = max(
            (self._compute_depth(ancestor), -first_distances[ancestor] - second_distances[ancestor])
            for ancestor in first_distances.keys() & second_distances.keys()
        )
        return 2 * depth / (2 * depth - negated_distance)

    def _get_anchor_synsets(self, code: str) -> list[str]:
        return list(
            filter(None, map(self._lexicon.get_synset_name, load_meta_sense_table()[code].anchors))
        )

    def _compute_ancestor_distances(self, synset: str) -> dict[str, int]:
        """Return the shortest distance in edges from `synset` to itself and each hypernym."""
        distances, queue = {synset: 0}, [synset]
        for child in queue:
            for parent in self._meta_senses.get_hypernyms(child):
                if parent not in distances:
                    distances[parent] = distances[child] + 1
                    queue.append(parent)
        return distances

    def _compute_depth(self, synset: str) -> int:
        return 1 + max(map(self._compute_depth, self._meta_senses.get_hypernyms(synset)), default=0)
