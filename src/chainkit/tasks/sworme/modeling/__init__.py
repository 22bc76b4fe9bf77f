"""SWORME models: pretraining, chaining and substitution."""
