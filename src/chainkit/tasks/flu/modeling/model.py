"""Binary entailment classifiers on a pretrained backbone."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from chainkit.training.pretrained import Backbone, PretrainedLoader

_BERT_LIKE_MODEL_TYPES = ("bert", "roberta", "xlm-roberta", "electra", "deberta-v2")


class EntailmentClassifier(nn.Module):
    """A linear head on the hidden state of [CLS], or of a causal model's last token (as in the
    paper).
    """

    def __init__(self, pretrained: PretrainedLoader, backbone: Backbone) -> None:
        super().__init__()
        self.backbone, self.causal = backbone, pretrained.is_causal
        token_ids = pretrained.tokenizer("a b c d")["input_ids"]
        self.head = nn.Linear(backbone.measure_output_size(token_ids), 1)

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        """Map `inputs`, each [batch, length], to entailment logits [batch]."""
        hidden_states = self.backbone(**inputs)  # [batch, length, hidden_size]
        rows = torch.arange(len(hidden_states), device=hidden_states.device)
        pooled = (
            hidden_states[rows, inputs["attention_mask"].sum(1) - 1]
            if self.causal
            else hidden_states[:, 0]
        )
        with torch.autocast(
            hidden_states.device.type, enabled=False
        ):  # in bf16, two endings could tie
            # GPT-2's hidden states have such large norms that a random head would saturate.
            logits: Tensor = self.head(functional.layer_norm(pooled.float(), pooled.shape[1:]))
        return logits[:, 0]


class NliClassifier(nn.Module):
    """A model fine-tuned on natural language inference, with its original classification head."""

    STORED_NAMES = {"sequence_classifier": "whole"}

    def __init__(
        self, pretrained: PretrainedLoader, backbone: Backbone, entailment_index: int
    ) -> None:
        super().__init__()
        classifier = pretrained.load_sequence_classifier()
        backbone.model.pooler = getattr(classifier.base_model, "pooler", None)
        setattr(classifier, classifier.base_model_prefix, backbone.model)
        self.sequence_classifier, self.entailment_index = classifier, entailment_index
        self.other_label_indices = [
            index for index in range(pretrained.config.num_labels) if index != entailment_index
        ]

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        """Map `inputs`, each [batch, length], to the log-odds of entailment [batch]."""
        logits: Tensor = self.sequence_classifier(**inputs).logits.float()  # [batch, num_labels]
        return logits[:, self.entailment_index] - logits[:, self.other_label_indices].logsumexp(1)


def build_classifier(pretrained: PretrainedLoader, backbone: Backbone) -> nn.Module:
    """Return a classifier that shares the parameters of `backbone`, including any that chaining
    trained. It reuses the NLI head of `pretrained`, if there is one.
    """
    config = pretrained.config
    if config.model_type in _BERT_LIKE_MODEL_TYPES and not pretrained.is_causal:
        backbone.model.encoder.layer[-1].attention.output.register_forward_pre_hook(
            _keep_first_token
        )
    if config.model_type == "deberta-v2" and getattr(config, "relative_attention", False):
        for layer in backbone.model.encoder.layer:
            layer.attention.self.register_forward_pre_hook(
                _trim_relative_embeddings, with_kwargs=True
            )
    label_ids = {str(name).lower(): int(label_id) for label_id, name in config.id2label.items()}
    if "entailment" in label_ids and len(label_ids) > 1 and not pretrained.is_causal:
        return NliClassifier(pretrained, backbone, label_ids["entailment"])
    return EntailmentClassifier(pretrained, backbone)


def _keep_first_token(module: nn.Module, inputs: tuple[Tensor, ...]) -> Any:
    """Keep only [batch, 1, hidden_size] after the last attention: no later operation mixes
    positions, and the head reads only the first.
    """
    return tuple(hidden_states[:, :1] for hidden_states in inputs)


def _trim_relative_embeddings(
    attention: Any, args: tuple[Tensor, ...], kwargs: dict[str, Any]
) -> Any:
    """Drop the relative position embeddings that the sequence is too short to use. DeBERTa scores
    all 512 before gathering, so this changes no output and saves a third of the time.
    """
    embeddings = kwargs["rel_embeddings"]  # [2 × max_distance, hidden_size], centered on 0
    center = len(embeddings) // 2
    span = attention.pos_ebd_size = min(center, args[0].shape[1])
    return args, kwargs | {"rel_embeddings": embeddings[center - span : center + span]}
