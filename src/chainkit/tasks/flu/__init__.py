"""Figurative language understanding (FLU): entailment on IMPLI and Fig-QA."""
