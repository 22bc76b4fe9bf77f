"""The `contrastive` objective, which is chainkit's own and has two stages.

Pooling learns to compute a token's input embedding from its contexts, so that siblings get similar
embeddings. Substitution then trains the encoder on Eq. 1 of the SWORME paper.
"""

import random
from collections.abc import Generator

import numpy as np
import torch
from accelerate.utils import send_to_device
from torch import Tensor, nn
from torch.nn import functional

from chainkit.progress import ProgressCallback
from chainkit.runs.events import RunEvent
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.modeling.contexts import ContextIndex, ContextWindows, OccurrenceSets
from chainkit.tasks.sworme.modeling.model import BertEncoder
from chainkit.tasks.sworme.modeling.pooling import (
    FEATURE_SIZE,
    FRAME_RADIUS,
    TOPIC_RADIUS,
    ContextPooler,
)
from chainkit.tasks.sworme.modeling.training_context import (
    MONITORED_METRIC,
    SCHEDULE,
    TrainingContext,
)
from chainkit.tasks.sworme.tokenization import PAD_ID, UNK_ID
from chainkit.training import distributed
from chainkit.training.optimization import (
    create_bert_optimizer,
)
from chainkit.training.trainer import TrainingConfig, TrainingTask, fit

WORD_DROPOUT, FEATURE_DROPOUT, POOLING_WEIGHT_DECAY = 0.1, 0.4, 0.1
MAX_TRAINING_CONTEXTS, MAX_INFERENCE_CONTEXTS = 12, 100
"""The maximum number of contexts pooled for one set."""
SUBSTITUTION_BATCH_SIZE, CANDIDATES_PER_TRIAL, WINDOW_LENGTH = 8, 16, 16
"""Sentences per step, candidates per sentence (including the target), and tokens per sentence."""
LOGIT_SCALE = 5.0
_INFERENCE_BATCH_SIZE = 500

PoolingInputs = tuple[ContextWindows, Tensor, Tensor]
"""The local shard's windows, all set sizes [sets], and the dropout mask [sets, FEATURE_SIZE]."""
SubstitutionInputs = tuple[Tensor, Tensor, Tensor]
"""Token ids [batch, length], target positions [batch], and side indices [batch, candidates].

In each row of side indices, column 0 is the target, column 1 its sibling, and the rest negatives.
"""


def train_contrastive_model(
    context: TrainingContext, progress: ProgressCallback
) -> Generator[RunEvent, None, BertEncoder]:
    """Run both stages for the run of `context`, yield their events, and return the best model.

    Substitution is skipped if there are fewer than two training words.
    """
    progress("Counting contexts", 0, None)
    context_index = ContextIndex(context.corpus)
    torch.manual_seed(context.run.config.seed)
    model = _initialize_identity_layers(context.create_model()).to(distributed.get_device())
    pooling_task = PoolingTask(context, context_index, model)
    pooler = yield from fit(
        context.run, pooling_task, on_best_checkpoint=lambda _: context.save_model(model)
    )
    side_embeddings = write_token_embeddings(model, pooler, context_index)
    if len(side_embeddings) <= 2:
        return model
    substitution_task = SubstitutionTask(context, model, side_embeddings)
    return (yield from fit(context.run, substitution_task, on_best_checkpoint=context.save_model))


def _initialize_identity_layers(model: BertEncoder) -> BertEncoder:
    """Zero the residual branches and position embeddings of `model`, and set eval mode.

    Each layer then only normalizes its input, so Eq. 1 starts as the distance between token
    embeddings.
    """
    for name, weight in model.named_parameters():
        if name.endswith(
            (".attention_output.weight", ".output.weight", "position_embeddings.weight")
        ):
            nn.init.zeros_(weight)
    return model.eval()


class PoolingTask(TrainingTask[ContextPooler, OccurrenceSets]):
    """Trains a `ContextPooler`. Each evaluation writes its embeddings into `encoder`."""

    def __init__(
        self, context: TrainingContext, context_index: ContextIndex, encoder: BertEncoder
    ) -> None:
        self._context, self._context_index, self._encoder = context, context_index, encoder
        self._hyperparameters = context.hyperparameters
        self.config = TrainingConfig(
            name="pooling",
            monitor=MONITORED_METRIC,
            epochs=self._hyperparameters.pooling_epochs,
            schedule=SCHEDULE,
            bf16=False,
            unit="pairs",
        )

    def build_model(self) -> ContextPooler:
        return ContextPooler(self._context_index, self._hyperparameters.hidden_size)

    def create_optimizer(self, pooler: ContextPooler) -> torch.optim.Optimizer:
        return create_bert_optimizer(
            pooler, self._hyperparameters.pooling_learning_rate, POOLING_WEIGHT_DECAY
        )

    def create_batches(self, rng: random.Random) -> list[OccurrenceSets]:
        numpy_rng = np.random.default_rng(rng.getrandbits(64))
        batch_size = self._hyperparameters.pooling_batch_size
        return [
            self._context_index.sample_pairs(batch_size, numpy_rng)
            for _ in range(self._hyperparameters.pooling_steps)
        ]

    def collate_batch(self, sets: OccurrenceSets) -> PoolingInputs:
        numpy_rng = np.random.default_rng(random.getrandbits(64))
        token_ids, set_indices, set_sizes = self._context_index.sample_windows(
            sets, MAX_TRAINING_CONTEXTS, FRAME_RADIUS, numpy_rng
        )
        token_ids[(torch.rand(token_ids.shape) < WORD_DROPOUT) & (token_ids != PAD_ID)] = UNK_ID
        dropout_mask = (torch.rand(len(set_sizes), FEATURE_SIZE) > FEATURE_DROPOUT) / (
            1 - FEATURE_DROPOUT
        )
        shard = distributed.get_shard_slice(len(set_sizes))
        in_shard = (set_indices >= shard.start) & (set_indices < shard.stop)
        return (
            ContextWindows(
                token_ids[in_shard], set_indices[in_shard] - shard.start, set_sizes[shard]
            ),
            set_sizes,
            dropout_mask,
        )

    def compute_loss(self, pooler: ContextPooler, batch: PoolingInputs) -> Tensor:
        windows, set_sizes, dropout_mask = batch
        features = distributed.gather_rows(pooler.compute_features(windows))
        return pooler.compute_contrastive_loss(
            pooler.compute_frame_embeddings(features, set_sizes, slice(None), dropout_mask)
        )

    def evaluate_model(self, pooler: ContextPooler) -> dict[str, float]:
        write_token_embeddings(self._encoder, pooler, self._context_index)
        return self._context.validate_model(self._encoder)

    def count_examples(self, sets: OccurrenceSets) -> int:
        return len(sets.sample_size) // 2


@torch.no_grad()
def write_token_embeddings(
    model: BertEncoder, pooler: ContextPooler, context_index: ContextIndex
) -> Tensor:
    """Overwrite every token embedding of `model` with its pooled embedding from `pooler`.

    Returns the embeddings that the training words would have if they were partitioned: [2 ×
    training_words, hidden_size], with siblings at indices 2i and 2i + 1.
    """
    sets = context_index.word_sets.select_rows(
        slice(context_index.vocabulary_size)
    ).concatenate_sets(context_index.side_sets)
    embedding_matrix, rng, outputs = model.token_embeddings.weight, np.random.default_rng(0), []
    for start in range(0, len(sets.sample_size), _INFERENCE_BATCH_SIZE):
        batch = sets.select_rows(slice(start, start + _INFERENCE_BATCH_SIZE))
        windows = context_index.sample_windows(batch, MAX_INFERENCE_CONTEXTS, TOPIC_RADIUS, rng)
        windows = send_to_device(windows, embedding_matrix.device)
        outputs.append(
            (
                pooler.compute_features(windows),
                pooler.compute_topic_embeddings(windows),
                windows.set_sizes,
            )
        )
    features, topics, set_sizes = map(torch.cat, zip(*outputs, strict=True))
    embeddings: Tensor = pooler.compute_embeddings(
        features, topics, set_sizes, context_index.partitioned_slice
    )
    embeddings *= embedding_matrix.shape[1] ** 0.5
    embedding_matrix.copy_(embeddings[: context_index.vocabulary_size])
    return embeddings[context_index.vocabulary_size :]


class SubstitutionTask(TrainingTask[BertEncoder, list[int]]):
    """Trains `model` with Eq. 1 as the loss, on training words that are partitioned dynamically.

    `side_embeddings` is the result of `write_token_embeddings`. Token embeddings stay frozen.
    """

    def __init__(
        self, context: TrainingContext, model: BertEncoder, side_embeddings: Tensor
    ) -> None:
        self._context, self._model, self._side_embeddings = context, model, side_embeddings
        self._hyperparameters = context.hyperparameters
        self._usages = list(context.corpus.group_usage_indices(Role.TRAIN).values())
        self.config = TrainingConfig(
            name="substitution",
            monitor=MONITORED_METRIC,
            epochs=self._hyperparameters.substitution_epochs,
            schedule=SCHEDULE,
            bf16=False,
            unit="trials",
        )

    def build_model(self) -> BertEncoder:
        return self._model

    def create_optimizer(self, model: BertEncoder) -> torch.optim.Optimizer:
        return create_bert_optimizer(model, self._hyperparameters.substitution_learning_rate, 0.0)

    def create_batches(self, rng: random.Random) -> list[list[int]]:
        targets = range(len(self._side_embeddings))
        return [
            rng.choices(targets, k=SUBSTITUTION_BATCH_SIZE)
            for _ in range(self._hyperparameters.substitution_steps)
        ]

    def collate_batch(self, targets: list[int]) -> SubstitutionInputs:
        usages, side_embeddings, corpus = self._usages, self._side_embeddings, self._context.corpus
        window_length = min(WINDOW_LENGTH, self._hyperparameters.max_tokens)
        usage_indices = [
            int(usages[target][random.randrange(len(usages[target]))]) for target in targets
        ]
        token_ids, positions = (
            torch.from_numpy(array).long()
            for array in corpus.extract_windows(usage_indices, window_length)
        )
        target = torch.tensor(targets)[:, None]
        negatives = target // 2 * 2 + torch.randint(
            2, len(side_embeddings), (len(target), CANDIDATES_PER_TRIAL - 2)
        )
        candidates = torch.cat([target, target ^ 1, negatives % len(side_embeddings)], 1)
        shard = distributed.get_shard_slice(len(targets))
        return token_ids[shard], positions[shard], candidates[shard]

    def compute_loss(self, model: BertEncoder, inputs: SubstitutionInputs) -> Tensor:
        token_ids, positions = (
            tensor.repeat_interleave(CANDIDATES_PER_TRIAL, 0) for tensor in inputs[:2]
        )
        input_embeddings = model.token_embeddings(token_ids).detach()
        input_embeddings[torch.arange(len(token_ids)), positions] = self._side_embeddings[
            inputs[2].flatten()
        ]
        hidden_states = model.embed_inputs(
            input_embeddings, torch.arange(token_ids.shape[1], device=token_ids.device)
        )
        target_states = model.apply_layers(
            hidden_states, (token_ids != PAD_ID)[:, None, None], positions[:, None]
        )
        target_states = target_states.view(
            -1, CANDIDATES_PER_TRIAL, self._hyperparameters.hidden_size
        )
        distances = distributed.gather_rows(
            (target_states[:, 1:] - target_states[:, :1]).square().mean(-1)
        )
        return -functional.log_softmax(-LOGIT_SCALE * distances, 1)[:, 0].mean()

    def evaluate_model(self, model: BertEncoder) -> dict[str, float]:
        return self._context.validate_model(model)
