"""Polysemy parsers, described in docs/parser.md. Only `modeling` imports torch."""
