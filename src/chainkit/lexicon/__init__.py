"""Sense inventories and search, backed by a rebuildable SQLite cache."""
