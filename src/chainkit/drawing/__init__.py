"""Diagrams of a word: one layout, rendered for the terminal, SVG, TikZ and Graphviz."""
