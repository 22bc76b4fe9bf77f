"""The candidate senses and the spelling features of mentions, as tensors."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from chainkit.lexicon.search_keys import make_search_key
from chainkit.tasks.tagger.sense_index import Mention, SenseIndex

SHAPE_FEATURE_COUNT = 14
SPELLING_FEATURE_COUNT = 3


class SenseCandidates(NamedTuple):
    """The candidate senses of a batch of mentions, flattened to one row per candidate."""

    mention_indices: Tensor
    ranks: Tensor
    """[candidate]: its index among the candidates of its mention."""
    sense_ids: Tensor
    spelling_features: Tensor
    """[candidate, SPELLING_FEATURE_COUNT]: how its capitalization and lemma match the mention."""

    def scatter_to_matrix(self, values: Tensor, fill_value: float = -torch.inf) -> Tensor:
        """Scatter `values` [candidate] into [mention, rank], padded with `fill_value`."""
        shape = int(self.mention_indices[-1]) + 1, int(self.ranks.max()) + 1
        return values.new_full(shape, fill_value).index_put(
            (self.mention_indices, self.ranks), values
        )


class TensorSenseIndex(SenseIndex):
    """A sense index that also builds the input tensors of the models."""

    def build_candidates(
        self, mentions: Sequence[Mention], is_capitalized: Tensor
    ) -> SenseCandidates:
        """Return the candidates of `mentions`. `is_capitalized` [sense] is WordNet's casing."""
        rows = []
        for index, mention in enumerate(mentions):
            text = mention.text
            upper, lower = (
                text[:1].isupper() and not mention.is_sentence_initial,
                text[:1].islower(),
            )
            surface_form = make_search_key(text) if len(mention.lemmas) > 1 else None
            senses = (
                (s, lemma == surface_form)
                for lemma in mention.lemmas
                for s in self.get_sense_ids(lemma)
            )
            rows += [
                (index, rank, sense, upper, lower, as_written)
                for rank, (sense, as_written) in enumerate(senses)
            ]
        mention_index, rank, sense, is_upper, is_lower, is_as_written = torch.tensor(rows).T
        capital = is_capitalized[sense]
        features = torch.stack([capital * is_upper, capital * is_lower, is_as_written], dim=1)
        return SenseCandidates(mention_index, rank, sense, features.float())

    def compute_shape_features(self, mentions: Sequence[Mention], is_capitalized: Tensor) -> Tensor:
        """Return [mention, SHAPE_FEATURE_COUNT]: word shape features of `mentions`, which an
        uncased encoder lacks. `is_capitalized` [sense] is WordNet's casing.
        """
        rows = []
        for mention in mentions:
            (_, start, end), words, text = mention.span, mention.words, mention.text
            upper = text[:1].isupper()
            rows.append(
                (
                    upper and not mention.is_sentence_initial,
                    upper and mention.is_sentence_initial,
                    text.isupper(),
                    start > 0 and words[start - 1].istitle(),
                    start == 1,
                    end < len(words) and words[end].istitle(),
                    end - start > 1,
                    end - start > 1 and words[end - 1].istitle(),
                    text.lower() != mention.lemmas[0],
                    text.endswith("ing"),
                    text.endswith("s"),
                    len(text) < 3,
                )
            )
        candidates = self.build_candidates(mentions, is_capitalized)
        capitalized = is_capitalized[candidates.sense_ids].float()
        any_capitalized, all_capitalized = (
            candidates.scatter_to_matrix(capitalized, 0).amax(dim=1),
            candidates.scatter_to_matrix(capitalized, 1).amin(dim=1),
        )
        return torch.column_stack([torch.tensor(rows), any_capitalized, all_capitalized])
