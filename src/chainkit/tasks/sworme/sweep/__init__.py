"""Grids of SWORME runs, and the figures and tables made from them."""
