"""Tiny randomly initialized models of three architectures, saved with `save_pretrained`."""

import string

import torch
import transformers
from tokenizers import pre_tokenizers

ARCHITECTURES = ("bert", "gpt2", "llama")
TINY_MODEL_SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}


def create_tokenizer(architecture):
    if architecture == "bert":
        letters = [*string.ascii_lowercase, *(f"##{c}" for c in string.ascii_lowercase)]
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
        return transformers.BertTokenizer(vocab=_build_vocabulary(tokens))
    if architecture == "gpt2":
        tokens = ["<|endoftext|>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
        return transformers.GPT2Tokenizer(vocab=_build_vocabulary(tokens), merges=[])
    tokens = ["<unk>", "<s>", "</s>", "▁", *string.ascii_letters, *string.digits, *"._"]
    return transformers.LlamaTokenizer(
        vocab=_build_vocabulary(tokens), merges=[], add_bos_token=True
    )


def save_tiny_model(architecture, directory):
    tokenizer = create_tokenizer(architecture)
    tokenizer.save_pretrained(directory)
    extra_sizes = {} if architecture == "gpt2" else {"intermediate_size": 32}
    config = transformers.AutoConfig.for_model(
        architecture, vocab_size=len(tokenizer), **TINY_MODEL_SIZES, **extra_sizes
    )
    torch.manual_seed(0)
    auto_class = (
        transformers.AutoModel if architecture == "bert" else transformers.AutoModelForCausalLM
    )
    auto_class.from_config(config).save_pretrained(directory)
    return str(directory)


def _build_vocabulary(tokens):
    return {token: index for index, token in enumerate(tokens)}
