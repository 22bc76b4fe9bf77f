"""A lookup baseline that needs no model."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from chainkit.tasks.flu.examples import EntailmentExample, find_substitution


class PhraseTable(Struct, frozen=True):
    """Predicts the majority training label of the phrase that the hypothesis substitutes."""

    not_entailed: frozenset[str]

    @classmethod
    def from_examples(cls, examples: Iterable[EntailmentExample]) -> "PhraseTable":
        """Collect the substituted phrases that are non-entailed in most of their `examples`."""
        votes: Counter[str] = Counter()
        for example in examples:
            votes[find_substitution(example)[1]] += 1 if example.entailed else -1
        return cls(frozenset(phrase for phrase, margin in votes.items() if margin < 0))

    def predict_entailment(self, example: EntailmentExample) -> bool:
        """Return the predicted label of `example`. An unseen phrase is predicted as entailed."""
        return find_substitution(example)[1] not in self.not_entailed
