"""A BERT encoder whose last layer can compute only selected output positions."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from chainkit.errors import ChainkitError
from chainkit.runs.run import Run
from chainkit.tasks.sworme.config import SwormeConfig, SwormeRunOptions
from chainkit.tasks.sworme.data import load_corpus
from chainkit.tasks.sworme.tokenization import PAD_ID
from chainkit.training.checkpoints import load_weights

LAYER_NORM_EPS = 1e-12
INITIALIZER_RANGE = 0.02
FINAL_CHECKPOINT_NAME = "model"
"""`run.get_checkpoint_path(FINAL_CHECKPOINT_NAME, "best")` holds the run's final model."""


class TransformerLayer(nn.Module):
    """A post-LayerNorm transformer layer whose queries may be a subset of its input positions."""

    STORED_NAMES = {"attention_output": "mix", "intermediate": "expand", "output": "contract"}

    def __init__(self, config: SwormeConfig) -> None:
        super().__init__()
        hidden_size = config.hidden_size
        self.head_count = config.head_count
        self.query = nn.Linear(hidden_size, hidden_size)
        self.key_value = nn.Linear(hidden_size, 2 * hidden_size)
        self.attention_output = nn.Linear(hidden_size, hidden_size)
        self.attention_norm = nn.LayerNorm(hidden_size, LAYER_NORM_EPS)
        self.intermediate = nn.Linear(hidden_size, 4 * hidden_size)
        self.output = nn.Linear(4 * hidden_size, hidden_size)
        self.output_norm = nn.LayerNorm(hidden_size, LAYER_NORM_EPS)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self, query_states: Tensor, hidden_states: Tensor, attention_mask: Tensor | None
    ) -> Tensor:
        """Apply attention and the feed-forward block to `query_states`.

        Args:
            query_states: [batch, queries, hidden_size], the positions to compute.
            hidden_states: [batch, length, hidden_size], the source of keys and values.
            attention_mask: [batch, 1, queries or 1, length], True where attention is allowed.

        Returns:
            [batch, queries, hidden_size].
        """
        key, value = self.key_value(hidden_states).chunk(2, -1)
        attention_values = functional.scaled_dot_product_attention(
            self.split_heads(self.query(query_states)),
            self.split_heads(key),
            self.split_heads(value),
            attention_mask,
            self.dropout.p if self.training else 0.0,
        )
        return self.apply_output_sublayers(
            query_states, attention_values.transpose(1, 2).flatten(2)
        )

    def split_heads(self, hidden_states: Tensor) -> Tensor:
        """Reshape [..., length, hidden_size] to [..., heads, length, head_size]."""
        return torch.unflatten(hidden_states, -1, (self.head_count, -1)).transpose(-3, -2)

    def apply_output_sublayers(self, hidden_states: Tensor, attention_values: Tensor) -> Tensor:
        """Apply the position-wise part of the layer: output projection and feed-forward block.

        `hidden_states` is the residual input and `attention_values` the concatenated heads. Both,
        and the result, are [..., hidden_size].
        """
        hidden_states = self.attention_norm(
            hidden_states + self.dropout(self.attention_output(attention_values))
        )
        feed_forward_output = self.output(functional.gelu(self.intermediate(hidden_states)))
        output_states: Tensor = self.output_norm(hidden_states + self.dropout(feed_forward_output))
        return output_states


class BertEncoder(nn.Module):
    """BERT with the architecture in `config`, and an MLM head tied to the token embeddings."""

    STORED_NAMES = {
        "token_embeddings": "tokens",
        "position_embeddings": "positions",
        "embedding_norm": "input_norm",
        "mlm_head": "head",
        "output_bias": "token_bias",
    }

    def __init__(self, config: SwormeConfig, vocabulary_size: int) -> None:
        super().__init__()
        hidden_size = config.hidden_size
        self.max_tokens = config.max_tokens
        self.token_embeddings = nn.Embedding(vocabulary_size, hidden_size)
        self.position_embeddings = nn.Embedding(config.max_tokens, hidden_size)
        self.embedding_norm = nn.LayerNorm(hidden_size, LAYER_NORM_EPS)
        self.dropout = nn.Dropout(config.dropout)
        self.layers = nn.ModuleList(TransformerLayer(config) for _ in range(config.layer_count))
        self.mlm_head = nn.Sequential(
            nn.Linear(hidden_size, hidden_size),
            nn.GELU(),
            nn.LayerNorm(hidden_size, LAYER_NORM_EPS),
        )
        self.output_bias = nn.Parameter(torch.zeros(vocabulary_size))
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.normal_(module.weight, std=INITIALIZER_RANGE)
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)
        nn.init.normal_(self.token_embeddings.weight, std=config.token_init_std)
        if config.sinusoidal_positions:
            angles = torch.arange(config.max_tokens)[:, None] * 200 ** -(
                torch.arange(hidden_size) // 2 * 2 / hidden_size
            )
            sinusoids = torch.where(torch.arange(hidden_size) % 2 == 0, angles.sin(), angles.cos())
            self.position_embeddings.weight.data = sinusoids * INITIALIZER_RANGE * 2**0.5

    def forward(self, token_ids: Tensor, output_positions: Tensor | None = None) -> Tensor:
        """Encode `token_ids` [batch, length], which are padded with `PAD_ID`.

        Returns [batch, length, hidden_size] or, if `output_positions` [batch, n] is given, the
        hidden states at those positions only: [batch, n, hidden_size].
        """
        hidden_states = self.embed_inputs(
            self.token_embeddings(token_ids),
            torch.arange(token_ids.shape[1], device=token_ids.device),
        )
        return self.apply_layers(
            hidden_states, (token_ids != PAD_ID)[:, None, None], output_positions
        )

    def embed_inputs(self, input_embeddings: Tensor, position_ids: Tensor) -> Tensor:
        """Add position embeddings to `input_embeddings`, then apply LayerNorm and dropout.

        `input_embeddings` and the result are [batch, length, hidden_size]. `position_ids` must
        broadcast to [batch, length].
        """
        hidden_states: Tensor = self.dropout(
            self.embedding_norm(input_embeddings + self.position_embeddings(position_ids))
        )
        return hidden_states

    def apply_layers(
        self, hidden_states: Tensor, attention_mask: Tensor, output_positions: Tensor | None
    ) -> Tensor:
        """Apply all transformer layers.

        Args:
            hidden_states: [batch, length, hidden_size], from `embed_inputs`.
            attention_mask: [batch, 1, length or 1, length], True where attention is allowed.
            output_positions: [batch, n], the positions that the last layer computes, or None for
                all.

        Returns:
            [batch, n or length, hidden_size].
        """
        *earlier_layers, last_layer = self.layers
        for layer in earlier_layers:
            hidden_states = layer(hidden_states, hidden_states, attention_mask)
        query_states = hidden_states
        if output_positions is not None:
            batch_indices = torch.arange(len(hidden_states), device=hidden_states.device)[:, None]
            query_states = hidden_states[batch_indices, output_positions]
            if attention_mask.shape[2] > 1:
                attention_mask = attention_mask[:, 0][batch_indices, output_positions][:, None]
        output_states: Tensor = last_layer(query_states, hidden_states, attention_mask)
        return output_states

    def compute_logits(self, hidden_states: Tensor) -> Tensor:
        """Map `hidden_states` [..., hidden_size] to MLM logits [..., vocabulary_size]."""
        return functional.linear(
            self.mlm_head(hidden_states), self.token_embeddings.weight, self.output_bias
        )


def load_model(run: Run, vocabulary_size: int | None = None) -> BertEncoder:
    """Load the current best model of `run`, on the CPU and in eval mode.

    If `vocabulary_size` is None, the run's corpus is read to find it.
    """
    config = run.load_options(SwormeRunOptions).hyperparameters
    checkpoint_path = run.get_checkpoint_path(FINAL_CHECKPOINT_NAME, "best")
    if not checkpoint_path.exists():
        raise ChainkitError(
            f"The run “{run.name}” has no model yet",
            "The first checkpoint is saved after one epoch.",
        )
    model = BertEncoder(config, vocabulary_size or len(load_corpus(run).header.vocabulary))
    load_weights(checkpoint_path, model)
    return model.eval()
