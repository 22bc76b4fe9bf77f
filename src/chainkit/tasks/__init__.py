"""One package per run kind. Only the `modeling` subpackages import torch."""
