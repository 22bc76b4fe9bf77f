"""The mapping between a module's attribute names and the tensor keys in its files.

A module whose attribute has another name in stored files declares a class attribute
`STORED_NAMES = {attribute_name: stored_name}`, so that a rename does not invalidate a checkpoint.
"""

from collections.abc import Mapping

from torch import Tensor, nn


def encode_keys(model: nn.Module, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return `tensors`, which has keys of `model.state_dict()`, with the stored keys."""
    return {_get_stored_key(model, key): tensor for key, tensor in tensors.items()}


def decode_keys(model: nn.Module, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Invert `encode_keys`. A key that `model` lacks is kept, for `load_state_dict` to report."""
    model_keys = {_get_stored_key(model, key): key for key in model.state_dict()}
    return {model_keys.get(key, key): tensor for key, tensor in tensors.items()}


def _get_stored_key(model: nn.Module, key: str) -> str:
    owner: object = model
    stored_names = []
    for name in key.split("."):
        stored_names.append(getattr(type(owner), "STORED_NAMES", {}).get(name, name))
        owner = getattr(owner, name, None)
    return ".".join(stored_names)
