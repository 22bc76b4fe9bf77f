"""Training infrastructure shared by all tasks: the loop, checkpoints and pretrained models."""
