"""Systematic word meta-sense extension (SWORME). Only the `modeling` subpackage imports torch."""
