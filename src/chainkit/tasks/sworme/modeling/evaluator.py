"""Evaluate a model on substitution trials, during and after training."""

from collections.abc import Iterator

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor
from torch.nn import functional

from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.runs.run import Run
from chainkit.tasks.sworme.data import load_corpus
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.metrics import compute_summary_metrics
from chainkit.tasks.sworme.modeling.model import BertEncoder, load_model
from chainkit.tasks.sworme.modeling.substitution import compute_candidate_distances
from chainkit.tasks.sworme.tokenization import Int32Array, TokenizedCorpus
from chainkit.tasks.sworme.trials import (
    RankedTrial,
    list_held_out_tokens,
    sample_trials,
    save_ranking,
)
from chainkit.training import distributed
from chainkit.training.batching import batch_by_length
from chainkit.training.stopping import add_stop_check, propagate_stop

_MAX_CPU_ELEMENTS, _MAX_GPU_ELEMENTS = 1 << 20, 1 << 24
"""The maximum number of elements in one layer's output."""
_MAX_BATCH_SIZE = 512
"""In trials. CUDA's attention kernel accepts at most 65,535 sequences."""


class SubstitutionEvaluator:
    """Evaluates models on a fixed sample of trials. The arguments are those of `sample_trials`.

    Each training stage uses the validation split, and the best model is finally evaluated on the
    test split.
    """

    def __init__(
        self, corpus: TokenizedCorpus, role: Role, seed: int, trials_per_token: int | None = None
    ) -> None:
        self.corpus, self.role = corpus, role
        self.trials = sample_trials(corpus, role, seed, trials_per_token)

    def evaluate_model(
        self, run: Run, model: BertEncoder, progress: ProgressCallback = ignore_progress
    ) -> dict[str, float]:
        """Rank the trials with `model`, save them in `run`, and return `precision` and `mrr`."""
        ranked_trials = list(self.rank_trials(model, add_stop_check(run, progress)))
        if distributed.get_rank() == 0:
            save_ranking(run, self.role, ranked_trials)
        return compute_summary_metrics(ranked_trials)

    def rank_trials(
        self, model: BertEncoder, progress: ProgressCallback = ignore_progress
    ) -> Iterator[RankedTrial]:
        """Rank all trials with `model`. Each process scores a shard and gathers all results."""
        local_trials = self.trials[distributed.get_shard_slice(len(self.trials))]
        device = model.token_embeddings.weight.device
        candidate_count = len(self.trials[0].candidates)
        usage_indices = np.array([trial.usage.index for trial in local_trials], np.int32)
        distances, ranked_count = torch.empty(len(local_trials), candidate_count, device=device), 0
        with propagate_stop():
            for batch in self._iter_batches(usage_indices, model, candidate_count):
                progress(f"Ranking {self.role} trials", ranked_count, len(local_trials))
                candidate_rows = [
                    [token.token_id for token in local_trials[index].candidates] for index in batch
                ]
                arrays = (
                    *self.corpus.extract_windows(usage_indices[batch], model.max_tokens),
                    candidate_rows,
                )
                token_ids, positions, candidate_ids = (
                    _to_long_tensor(device, array) for array in arrays
                )
                distances[_to_long_tensor(device, batch)] = compute_candidate_distances(
                    model, token_ids, positions, candidate_ids
                )
                ranked_count += len(batch)
        # A diverged model gives NaN. All its candidates then tie, so the sibling ranks last.
        distances = (
            distributed.gather_rows(distances).nan_to_num(torch.finfo(distances.dtype).max).cpu()
        )
        return (
            trial.rank_candidates(row.tolist())
            for trial, row in zip(self.trials, distances, strict=True)
        )

    def use_nearest_negatives(self, model: BertEncoder) -> None:
        """Replace the random negatives with hard negatives, as in the paper's footnote 5.

        These are the tokens of other words whose input embeddings in `model` have the highest
        cosine similarity to the target's.
        """
        tokens = list_held_out_tokens(self.corpus, self.role)
        device = model.token_embeddings.weight.device
        with torch.no_grad():
            embeddings = functional.normalize(
                model.token_embeddings(
                    _to_long_tensor(device, [token.token_id for token in tokens])
                )
            )
        word_ids, nearest = _to_long_tensor(device, [token.word_id for token in tokens]), {}
        for token, embedding in zip(tokens, embeddings, strict=True):
            cosines = (embeddings @ embedding).masked_fill(word_ids == token.word_id, -torch.inf)
            indices = cosines.topk(len(self.trials[0].negatives)).indices.tolist()
            nearest[token] = [tokens[index] for index in indices]
        self.trials = [replace(trial, negatives=nearest[trial.target]) for trial in self.trials]

    def _iter_batches(
        self, usage_indices: Int32Array, model: BertEncoder, candidate_count: int
    ) -> Iterator[list[int]]:
        """Yield batches of indices in `usage_indices`, grouped by sentence length."""
        embedding_matrix = model.token_embeddings.weight
        token_budget = (_MAX_CPU_ELEMENTS if embedding_matrix.is_cpu else _MAX_GPU_ELEMENTS) // (
            candidate_count * embedding_matrix.shape[1]
        )
        lengths = np.diff(self.corpus.sentence_starts)[
            self.corpus.usages["sentence"][usage_indices]
        ]
        for batch in batch_by_length(
            reversed(range(len(usage_indices))),
            lengths.tolist().__getitem__,
            lambda length: min(token_budget // min(length, model.max_tokens), _MAX_BATCH_SIZE),
            descending=True,
        ):
            yield batch[::-1]


def evaluate_run(
    run: Run,
    role: Role,
    trials_per_token: int | None,
    nearest_negatives: bool,
    progress: ProgressCallback = ignore_progress,
) -> Iterator[RankedTrial]:
    """Rank the trials of the split `role` with the best model of `run`, without saving them.

    `trials_per_token` is as in `sample_trials`. `nearest_negatives` selects hard negatives instead
    of random ones.
    """
    corpus = load_corpus(run)
    model = load_model(run, len(corpus.header.vocabulary)).to(distributed.get_device())
    evaluator = SubstitutionEvaluator(corpus, role, run.config.seed, trials_per_token)
    if nearest_negatives:
        evaluator.use_nearest_negatives(model)
    return evaluator.rank_trials(model, progress)


def _to_long_tensor(device: torch.device, values: object) -> Tensor:
    return torch.as_tensor(values, dtype=torch.long).to(device, non_blocking=True)
