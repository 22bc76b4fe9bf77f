"""Substitution distances (SWORME paper, Eq. 1) in any sentence, with a SWORME run's model."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from chainkit.errors import UsageError
from chainkit.runs.run import Run
from chainkit.tasks.ranking.queries import ResolvedTarget
from chainkit.tasks.sworme.config import SwormeRunOptions
from chainkit.tasks.sworme.data import load_corpus
from chainkit.tasks.sworme.datasets.dataset import DatasetWord
from chainkit.tasks.sworme.datasets.split import TOKEN_PATTERN, Role, tokenize_spelling
from chainkit.tasks.sworme.modeling.model import load_model
from chainkit.tasks.sworme.tokenization import PAD_ID, UNK_ID


class RunScorer:
    """A `CandidateScorer` that uses the best model of `run`.

    Held-out words are in the run's vocabulary only as partitioned tokens. As the target, such a
    word is encoded as its token for the target's meta-sense; as a candidate, as its other token;
    and in the context, as [UNK].
    """

    def __init__(self, run: Run) -> None:
        self.model_name = run.name
        self.label = f"{run.name} ({run.load_options(SwormeRunOptions).objective}, from scratch)"
        self._corpus = corpus = load_corpus(run)
        self._model = load_model(run, len(corpus.header.vocabulary))
        self._vocabulary = set(corpus.header.vocabulary)
        self._held_out_words: dict[tuple[str, ...], list[DatasetWord]] = {}
        for word in corpus.get_words(Role.VALIDATION) + corpus.get_words(Role.TEST):
            particles = word.word.removeprefix(word.lemma)
            for spelling in word.spellings:
                self._held_out_words.setdefault(tokenize_spelling(spelling + particles), []).append(
                    word
                )

    def can_encode(self, form: str) -> bool:
        """Return whether `form` is a held-out word or has all its tokens in the vocabulary."""
        tokens = tokenize_spelling(form)
        return tokens in self._held_out_words or (
            bool(tokens) and self._vocabulary.issuperset(tokens)
        )

    def compute_distances(
        self, sentence: str, target: ResolvedTarget, forms: Sequence[str]
    ) -> Tensor:
        """Return the squared distance from `target` of each of `forms`: [len(forms)]."""
        spelling = sentence[target.start : target.end]
        if not self.can_encode(spelling):
            raise UsageError(
                f"“{spelling}” is not in the vocabulary of the run “{self.model_name}”",
                "It is too rare in the dataset. Choose another target, or rank without a run.",
            )
        substitute_ids = [
            self._encode_word(spelling, target, True),
            *(self._encode_word(form, target, False) for form in forms),
        ]
        max_tokens = self._model.max_tokens
        prefix_ids = self._encode_context(sentence[: target.start])[-(max_tokens // 2) :]
        suffix_ids = self._encode_context(sentence[target.end :])
        sequences = [
            torch.tensor((prefix_ids + word_ids + suffix_ids)[:max_tokens])
            for word_ids in substitute_ids
        ]
        output_positions = torch.full((len(sequences), 1), len(prefix_ids))
        embeddings = self._model(pad_sequence(sequences, True, PAD_ID), output_positions)[:, 0]
        distances: Tensor = (embeddings[1:] - embeddings[0]).square().sum(-1)
        return distances

    def _encode_word(self, form: str, target: ResolvedTarget, is_target: bool) -> list[int]:
        tokens = tokenize_spelling(form)
        if tokens not in self._held_out_words:
            return self._corpus.encode_tokens(tokens)
        word = min(self._held_out_words[tokens], key=lambda word: word.pos != target.pos)
        code = max(word.pair, key=lambda code: (code == target.meta_sense) == is_target)
        return [self._corpus.side_token_ids[word.word_id, code]]

    def _encode_context(self, text: str) -> list[int]:
        tokens = TOKEN_PATTERN.findall(text)
        encoded_tokens = zip(tokens, self._corpus.encode_tokens(tokens), strict=True)
        return [
            UNK_ID if tokenize_spelling(token) in self._held_out_words else token_id
            for token, token_id in encoded_tokens
        ]
