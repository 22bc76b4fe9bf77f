"""The screen that compares entailment models on figurative language."""
