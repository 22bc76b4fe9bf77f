"""Listing and opening the built-in sources. Their modules load on demand, for start-up time."""

__lazy_modules__ = ["chainkit.sources"]

from chainkit.chains.source import Source
from chainkit.sources import published, run, sample, shipped_parses, study
from chainkit.sources.context import SourceContext
from chainkit.sources.names import MODEL, PUBLISHED, RUN, SAMPLE, STUDY


def list_builtin_names(context: SourceContext) -> list[str]:
    """Return the names of the built-in sources that open without a download."""
    if not context.uses_wordnet:
        return run.list_names(context)
    return [
        *published.list_names(context),
        *sample.list_names(context),
        *shipped_parses.list_names(context),
        *study.list_names(context),
        *run.list_names(context),
    ]


def open_builtin_source(context: SourceContext, name: str) -> Source | None:
    """Open the built-in source `name`, or return None if `name` has no built-in prefix."""
    prefix, colon, _ = name.partition(":")
    if prefix == PUBLISHED:
        return published.open_source(context, name)
    if prefix == SAMPLE:
        return sample.open_source(context, name)
    if prefix == MODEL:
        return shipped_parses.open_source(context, name)
    if prefix == STUDY and colon:
        return study.open_source(context, name)
    if prefix == RUN and colon:
        return run.open_source(context, name)
    return None
