"""Sense-tagged corpora: readers, usage extraction and the tagging pipeline."""
