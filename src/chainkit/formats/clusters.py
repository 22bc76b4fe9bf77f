"""Reading sense clusters from a table, or from JSON in the format of ChainNet's homonymy file."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from chainkit.errors import make_read_error
from chainkit.evaluation.homonymy import Clusters, normalize_identifier
from chainkit.formats.release import load_json
from chainkit.formats.tables import WORD_COLUMN, TableColumn, read_table

COLUMNS = (
    WORD_COLUMN,
    TableColumn("sense", ("sense_key", "wordnet_sense_id", "key", "sense_id", "sense_number")),
    TableColumn("cluster", ("cluster_id", "homonym", "etymon", "etymology", "group")),
)

_ClusterEntry = tuple[str, str, str, str]
"""The tuple (location in the file, word, sense, cluster name)."""


class _WordClusters(msgspec.Struct):
    wordform: str
    clusters: list[list[str | int]]


def read_clusters(path: Path, encoding: str | None = None) -> Clusters:
    """Read `path` as a mapping of word to sense to cluster. `encoding` applies to legacy tables."""
    is_json = path.suffix.lower() == ".json"
    clusters: dict[str, dict[str, str]] = {}
    for location, form, sense, cluster in (
        _iter_json_entries(path) if is_json else _iter_table_entries(path, encoding)
    ):
        if clusters.setdefault(form, {}).setdefault(sense, cluster) != cluster:
            raise make_read_error(
                path, f"{location}: sense {sense} of “{form}” is in two clusters."
            )
    if not clusters:
        raise make_read_error(path, "It has no clusters.")
    return clusters


def _iter_table_entries(path: Path, encoding: str | None) -> Iterator[_ClusterEntry]:
    for row in read_table(path, COLUMNS, encoding):
        word, sense, cluster = (row.require_cell(column.name) for column in COLUMNS)
        yield f"Row {row.number:,}", word, sense, normalize_identifier(cluster)


def _iter_json_entries(path: Path) -> Iterator[_ClusterEntry]:
    document = load_json(path)
    entries = document.get("content") if isinstance(document, dict) else document
    if not isinstance(entries, list):
        raise make_read_error(path, "It has no “content” list of words with their clusters.")
    for number, entry in enumerate(entries, start=1):
        location = f"Word {number:,}"
        try:
            word = msgspec.convert(entry, _WordClusters)
        except msgspec.ValidationError as error:
            hint = "Each word needs a “wordform”, and “clusters” that are lists of sense keys."
            raise make_read_error(path, f"{location}: {error}. {hint}") from error
        for senses in word.clusters:
            names = [str(sense).strip() for sense in senses]
            # Name the cluster by its members, so that an exact duplicate is not a conflict.
            cluster = " ".join(sorted(names))
            yield from ((location, word.wordform.strip(), name, cluster) for name in names)
