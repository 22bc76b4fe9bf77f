"""Loading a Hugging Face encoder or causal language model, for full or LoRA fine-tuning.

Remote code is never executed, and a local directory's weights are read only from safetensors.
"""

__lazy_modules__ = ["peft"]

import copy
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from torch import Tensor, nn

from chainkit.errors import ChainkitError
from chainkit.runs.failures import is_out_of_memory
from chainkit.text import format_list
from chainkit.training.distributed import has_bf16
from chainkit.training.hub import find_model_version, load_cache_first, suppress_library_output
from chainkit.training.memory import LORA_RANK, TOKENS_PER_STEP, ModelSize, check_training_memory

LORA_SCALE = 2
MAX_TOKENS = 512


class Backbone(nn.Module):
    """A transformer without a head. Stages pass its weights on through `load_weights`."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, **inputs: Tensor) -> Tensor:
        """Encode `input_ids` [batch, length] into last hidden states [batch, length,
        output_size]."""
        hidden_states: Tensor = self.model(input_ids=input_ids, **inputs).last_hidden_state
        return hidden_states

    @torch.no_grad()
    def measure_output_size(self, token_ids: list[int]) -> int:
        """Return the size of the last hidden state, from a forward pass on `token_ids`. Some models
        project that state, and no config key common to all gives its size.
        """
        input_ids = torch.tensor([token_ids], device=next(self.parameters()).device)
        return self.forward(input_ids).shape[-1]


@dataclass(frozen=True)
class PretrainedLoader:
    """Lazy access to the config, tokenizer and weights of a model, by hub `name` or directory.

    No property reads the weights.
    """

    name: str
    revision: str | None = None
    """The commit of a hub model. None: that of the cached main branch, or else the latest."""
    repeats_bos: bool = False
    """Whether a causal model uses its tokenizer's pair template, which may repeat BOS."""

    @cached_property
    def config(self) -> Any:
        config = self._load_files(
            lambda **options: transformers.AutoConfig.from_pretrained(self._name_or_path, **options)
        )
        if config.is_encoder_decoder or not hasattr(config, "vocab_size"):
            raise self.create_error(
                f"Its type, {config.model_type}, is not a text encoder or causal model."
            )
        return config

    def load_config(self) -> Any:
        """Download and validate `config.json` now."""
        return self.config

    @cached_property
    def version(self) -> str:
        """The commit of a hub model, or the SHA-256 of a model directory."""
        self.load_config()  # the download resolves the commit
        return self.revision or find_model_version(self.name) or self.name

    @property
    def is_causal(self) -> bool:
        """Whether the model attends only to earlier tokens."""
        config_class = type(self.config)
        if config_class in transformers.MODEL_FOR_MASKED_LM_MAPPING:
            return bool(getattr(self.config, "is_decoder", False))
        return config_class in transformers.MODEL_FOR_CAUSAL_LM_MAPPING

    @property
    def hidden_size(self) -> int:
        """The hidden layers' size. The output may differ: see `Backbone.measure_output_size`."""
        return int(self.config.hidden_size)

    @property
    def max_tokens(self) -> int:
        """The maximum sequence length, including special tokens."""
        # RoBERTa's positions begin at 2.
        return min(MAX_TOKENS, getattr(self.config, "max_position_embeddings", 1 << 20) - 2)

    @cached_property
    def parameter_count(self) -> int:
        """The parameter count, from an instance on the meta device."""
        with suppress_library_output(), torch.device("meta"):
            auto_class: Any = transformers.AutoModel
            return int(
                auto_class.from_config(self.config, trust_remote_code=False).num_parameters()
            )

    @cached_property
    def tokenizer(self) -> Any:
        """The model's tokenizer, with a pad token and right padding."""

        def load_tokenizer(**options: Any) -> Any:
            tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
                self._name_or_path, padding_side="right", **options
            )
            # Without its files, transformers builds a tokenizer that has only special tokens.
            if len(tokenizer) <= len(set(tokenizer.all_special_ids)):
                raise self.create_error("It has no tokenizer. Save one in the same directory.")
            return tokenizer

        self.load_config()  # its errors name the cause better than the tokenizer's
        tokenizer = self._load_files(load_tokenizer)
        if len(tokenizer) > self.config.vocab_size:
            raise self.create_error("Its tokenizer has more tokens than the model's vocab_size.")
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token or tokenizer.convert_ids_to_tokens(0)
        return tokenizer

    @property
    def prefix_ids(self) -> list[int]:
        """The special tokens before a text, such as BOS."""
        return self.special_token_ids[0]

    @property
    def size(self) -> ModelSize:
        return ModelSize(self.parameter_count, self.hidden_size, self.config.num_hidden_layers)

    def check_memory(self, lora: bool, tokens_per_step: int = TOKENS_PER_STEP) -> None:
        """Raise `ChainkitError` if training on `tokens_per_step` tokens would exceed free
        memory."""
        check_training_memory(self.name, self.size, lora, tokens_per_step)

    def load_backbone(self, lora: bool, tokens_per_step: int = TOKENS_PER_STEP) -> Backbone:
        """Load the model for training, after checking that it fits in memory.

        Args:
            lora: Whether to add a LoRA adapter and freeze all other parameters.
            tokens_per_step: The number of tokens in a batch, for the memory estimate.
        """
        self.check_memory(lora, tokens_per_step)
        model = self.load_base_model(torch.bfloat16 if lora and has_bf16() else torch.float32)
        if self.size.uses_activation_checkpointing and model.supports_gradient_checkpointing:
            # Transformers 5.17 has only the second name, which 5.27 deprecates.
            enable = getattr(model, "activation_checkpointing_enable", None)
            (enable or model.gradient_checkpointing_enable)({"use_reentrant": False})
        if lora:
            lora_config = peft.LoraConfig(
                r=LORA_RANK,
                lora_alpha=LORA_SCALE * LORA_RANK,
                target_modules="all-linear",
                fan_in_fan_out=any(type(module).__name__ == "Conv1D" for module in model.modules()),
            )
            model = peft.get_peft_model(model, lora_config).get_base_model()
        return Backbone(model)

    def load_base_model(self, dtype: torch.dtype = torch.float32) -> Any:
        """Load the `AutoModel` in `dtype`, without its pooler and key-value cache."""
        model = self._load_model(transformers.AutoModel, dtype)
        if hasattr(model, "pooler"):
            model.pooler = None
        model.config.use_cache = False
        return model

    def load_sequence_classifier(self) -> Any:
        """Load the model with its published sequence classification head."""
        return self._load_model(transformers.AutoModelForSequenceClassification, torch.float32)

    def _load_model(self, auto_class: Any, dtype: torch.dtype) -> Any:
        is_directory = Path(self._name_or_path).is_dir()
        config = _copy_without_dropout(self.config) if self.is_causal else self.config

        def load_model(**options: Any) -> Any:
            if is_directory:
                self._require_safetensors(Path(self._name_or_path))
            return auto_class.from_pretrained(
                self._name_or_path,
                config=config,
                dtype=dtype,
                use_safetensors=is_directory or None,
                output_loading_info=True,
                # The auto classes pass only these options to their lookup of adapter_config.json.
                adapter_kwargs={"local_files_only": options["local_files_only"]},
                **options,
            )

        model, report = self._load_files(load_model)
        # Transformers would initialize missing weights randomly, with only a warning.
        if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise self.create_error(f"Its weights lack {format_list(missing, 3)}.")
        return model

    @property
    def _name_or_path(self) -> str:
        directory = Path(self.name).expanduser()
        return str(directory) if directory.is_dir() else self.name

    @cached_property
    def special_token_ids(self) -> tuple[list[int], list[int]]:
        """The ids of the special tokens before a text, and of those after it."""
        encoding = self.tokenizer("a")
        ids, sequence_ids = encoding["input_ids"], encoding.sequence_ids()
        return ids[: sequence_ids.index(0)], ids[len(ids) - sequence_ids[::-1].index(0) :]

    def _require_safetensors(self, directory: Path) -> None:
        filenames = [getattr(self.config, "transformers_weights", None) or ".safetensors"]
        for index in directory.glob("*.safetensors.index.json"):
            filenames += json.loads(index.read_bytes()).get("weight_map", {}).values()
        if (directory / "adapter_config.json").exists():
            raise self.create_error(
                "It is an adapter. Merge it into its base model and save the result."
            )
        suffixes = (".safetensors", ".safetensors.index.json")
        if not any(directory.glob("*.safetensors")) or not all(
            str(n).endswith(suffixes) for n in filenames
        ):
            raise self.create_error(
                "Its weights are not in safetensors, and other formats can run code as they load. "
                "If you trust it, load it yourself and call `save_pretrained`."
            )

    def _load_files(self, loader: Callable[..., Any]) -> Any:
        """Call `loader` with the options of `from_pretrained` that all files of a model share."""
        log: Any = transformers.logging
        log.set_verbosity_error()
        log.disable_progress_bar()

        def call_loader(local_files_only: bool, revision: str | None = None) -> Any:
            with suppress_library_output():
                return loader(
                    trust_remote_code=False, local_files_only=local_files_only, revision=revision
                )

        if not Path(self._name_or_path).is_dir():
            if self.name.startswith((".", "/", "~")) or Path(self.name).exists():
                raise self.create_error("There is no such directory.")
            # Files that the cache lacks must come from the same commit as those that it has.
            commit = self.revision or find_model_version(self.name)
            return load_cache_first(self.name, partial(call_loader, revision=commit))
        try:
            return call_loader(local_files_only=True)
        except Exception as error:  # each file reader raises its own exception types
            if is_out_of_memory(error) or isinstance(error, ChainkitError):
                raise
            if "trust_remote_code" in str(error):
                raise self.create_error(
                    "It requires custom code, which chainkit never runs."
                ) from error
            raise self.create_error(str(error).strip().partition("\n")[0]) from error

    def create_error(self, reason: str) -> ChainkitError:
        """Return an error that names this model and gives `reason`."""
        return ChainkitError(f"Cannot use the model “{self.name}”", reason)


def _copy_without_dropout(config: Any) -> Any:
    """With GPT-2's dropout of 0.1, most entailment runs stay at chance. The rates are zeroed in
    the config because some models apply dropout by a function, and not by an `nn.Dropout`."""
    config = copy.deepcopy(config)
    for key, value in config.to_dict().items():
        if "drop" in key and isinstance(value, float):
            setattr(config, key, 0.0)
    return config
