"""The record of where a corpus came from, which datasets store."""

from msgspec import Struct


class CorpusOrigin(Struct, frozen=True, omit_defaults=True):
    """The provenance of a corpus, as recorded in dataset metadata."""

    name: str
    kind: str
    """`built-in`, `jsonl`, `wsd-xml` or `raw-text`."""
    sha256: str | None = None
