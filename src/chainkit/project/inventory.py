"""A project's lexicon: WordNet, or a custom sense inventory stored in the project database."""

__lazy_modules__ = [
    "chainkit.lexicon.writer",
    "chainkit.lexicon.custom",
    "chainkit.lexicon.lexicon",
    "chainkit.lexicon.records",
    "chainkit.storage.sqlite_cache",
    "hashlib",
]

import hashlib
import sqlite3
from functools import partial
from typing import Annotated

import msgspec

from chainkit.errors import ChainkitError
from chainkit.lexicon.custom import Inventory
from chainkit.lexicon.lexicon import Lexicon, get_lexicon_path, open_wordnet
from chainkit.lexicon.records import SenseEntry
from chainkit.lexicon.writer import write_lexicon
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.project.database import Project
from chainkit.storage.sqlite_cache import CachedDatabase

# Separate properties, so that opening a project does not read all of its senses.
_METADATA_PROPERTY = "lexicon"
_SENSES_PROPERTY = "lexicon senses"
_ENTRIES_PROPERTY = "lexicon entries"


class LexiconMetadata(msgspec.Struct, frozen=True):
    """The identity of a custom lexicon."""

    name: str
    language: str
    digest: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{32}$")]
    """The hash of the senses. Projects with equal digests have the same lexicon."""
    lmf_id: str | None = None
    lmf_version: str | None = None
    """With `lmf_id`, identifies the WN-LMF lexicon that the senses were read from, if any."""


def has_own_lexicon(project: Project) -> bool:
    """Return whether `project` uses a custom lexicon instead of WordNet."""
    return load_lexicon_metadata(project) is not None


def load_lexicon_metadata(project: Project) -> LexiconMetadata | None:
    """Return the metadata of the custom lexicon of `project`, or None for WordNet."""
    record = project.get_property(_METADATA_PROPERTY)
    return None if record is None else project.decode_records(LexiconMetadata, [record])[0]


def open_lexicon(project: Project, progress: ProgressCallback = ignore_progress) -> Lexicon:
    """Open the lexicon of `project`. On first use, build its index and report to `progress`."""
    if (metadata := load_lexicon_metadata(project)) is None:
        return open_wordnet(progress)
    build_index = partial(_build_index, project, metadata)
    index = CachedDatabase(get_lexicon_path(f"lexicon-{metadata.digest}"), build_index, progress)
    return Lexicon(metadata.name, metadata.language, index)


def set_lexicon(project: Project, inventory: Inventory) -> None:
    """Store `inventory` as the lexicon of `project`, unless it has annotations of other senses."""
    senses = msgspec.json.encode([inventory.senses, inventory.inflections])
    metadata = LexiconMetadata(
        inventory.name,
        inventory.language,
        _compute_digest(senses),
        inventory.lmf_id,
        inventory.lmf_version,
    )
    with project.begin_transaction():
        previous = load_lexicon_metadata(project)
        if (previous is None or previous.digest != metadata.digest) and _has_annotation_data(
            project
        ):
            raise ChainkitError(
                f"Cannot change the lexicon of {project.directory}",
                f"It has annotations, drafts or queues on "
                f"{previous.name if previous else 'WordNet'}, whose senses would no longer match. "
                "Nothing was changed. Use a new directory.",
            )
        project.set_property(_METADATA_PROPERTY, msgspec.json.encode(metadata))
        project.set_property(_SENSES_PROPERTY, senses)
        project.set_property(_ENTRIES_PROPERTY, msgspec.json.encode(inventory.lmf_entries))


def load_inventory(project: Project) -> Inventory | None:
    """Return the inventory that `set_lexicon` stored in `project`, or None for WordNet."""
    if (metadata := load_lexicon_metadata(project)) is None:
        return None
    [entries] = project.decode_records(
        dict[str, str], [project.get_property(_ENTRIES_PROPERTY) or b"{}"]
    )
    lmf_identity = metadata.lmf_id, metadata.lmf_version
    return Inventory(
        metadata.name, metadata.language, *_load_senses(project, metadata), *lmf_identity, entries
    )


def _has_annotation_data(project: Project) -> bool:
    tables = {
        name for (name,) in project.fetch_rows("SELECT name FROM sqlite_master WHERE type='table'")
    }
    data_tables = tables - {"property", "credit", "sighting", "sqlite_sequence"}
    return any(project.fetch_rows(f'SELECT 1 FROM "{table}" LIMIT 1') for table in data_tables)


def _compute_digest(senses: bytes) -> str:
    return hashlib.blake2b(senses, digest_size=16).hexdigest()


def _load_senses(
    project: Project, metadata: LexiconMetadata
) -> tuple[dict[str, list[SenseEntry]], list[tuple[str, str]]]:
    record = project.get_property(_SENSES_PROPERTY) or b""
    if _compute_digest(record) != metadata.digest:
        raise ChainkitError(
            f"Cannot read the lexicon of {project.directory}",
            "It is damaged, or was changed just now. Try again, or restore a project backup.",
        )
    return msgspec.json.decode(
        record, type=tuple[dict[str, list[SenseEntry]], list[tuple[str, str]]]
    )


def _build_index(
    project: Project, metadata: LexiconMetadata, db: sqlite3.Connection, progress: ProgressCallback
) -> None:
    senses, inflections = _load_senses(project, metadata)
    report_progress = partial(
        progress if len(senses) > 5000 else ignore_progress, "Indexing the lexicon (once)"
    )
    write_lexicon(db, senses, senses.__getitem__, report_progress, irregular_forms=inflections)
