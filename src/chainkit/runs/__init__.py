"""Run directories and their event logs: start, monitor, stop and resume. Does not import torch."""
