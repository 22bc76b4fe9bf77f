"""Inference for `sworme rank`, and training of its bundled LoRA adapter."""
