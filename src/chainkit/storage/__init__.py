"""Atomic file writes, archives, standard paths and SQLite caches."""
