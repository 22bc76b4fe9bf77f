"""The Textual user interface: one package per screen, and shared widgets."""
