"""Entailment models for figurative language."""
