"""Typer commands, one module per group. Each parses options, calls the library and prints."""
