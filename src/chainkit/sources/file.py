"""Reading annotation files of any supported format as sources."""

__lazy_modules__ = [
    "chainkit.formats",
    "chainkit.formats.sense_table",
    "chainkit.formats.tables",
    "chainkit.project.attribution",
    "chainkit.sources.alignment",
]

from collections.abc import Iterable
from pathlib import Path

from chainkit.chains.source import InMemorySource, Source
from chainkit.errors import make_read_error
from chainkit.formats import edges
from chainkit.formats.release import read_release
from chainkit.formats.sense_table import read_sense_table
from chainkit.formats.tables import Table, TableColumn
from chainkit.project import bundles
from chainkit.project.attribution import AnnotationFile
from chainkit.project.database import DATABASE_FILE_NAME
from chainkit.sources.alignment import align_senses, has_same_keys
from chainkit.sources.context import SourceContext
from chainkit.storage.files import read_text_header
from chainkit.storage.paths import is_existing_path


def read_annotations(context: SourceContext, path: Path) -> Source:
    """Read the words at `path` without validating them. A directory is read as an edge list."""
    if path.name == DATABASE_FILE_NAME:
        raise make_read_error(
            path,
            "It is a project. Write its work to a file first, with `chainkit export` or "
            "`chainkit queue hand-in`.",
        )
    if path.is_dir():
        if not is_existing_path(path / edges.EDGES_FILE):
            cause = f"It is a directory with no {edges.EDGES_FILE}. Specify the files in it."
            raise make_read_error(path, cause)
        edge_list = _read_table(context, path / edges.EDGES_FILE)
        name = path.resolve().name
        return AnnotationFile(name, edge_list, has_known_flags=False, is_edges_export=True)
    if bundles.is_bundle(path):
        return InMemorySource(path.stem, bundles.read_bundle(path).get_current_words())
    header = read_text_header(path)
    if path.suffix.lower() == ".json" or header[:1] in (b"{", b"[", b""):
        return read_release(path)
    if header.startswith(b"<"):
        raise make_read_error(
            path,
            "It is XML or HTML. Annotations are read from ChainNet JSON, edge lists and tables; "
            "`chainkit init --lexicon` reads senses from WN-LMF.",
        )
    return _read_table(context, path)


def read_aligned_annotations(context: SourceContext, path: Path) -> Source:
    """Read the words at `path`, and renumber their senses to match the project's custom lexicon.

    Raises ChainkitError if a word uses the lexicon's sense ids for different senses.
    """
    source = read_annotations(context, path)
    if context.uses_wordnet:
        return source
    words = []
    for word in source:
        lexicon_word = context.lexicon.get_word(word.form)
        aligned = align_senses(word, lexicon_word) if lexicon_word else None
        if lexicon_word and aligned is None and has_same_keys(word, lexicon_word):
            raise make_read_error(
                path,
                f"Its senses of “{word.form}” have the ids of {context.lexicon.name}, but are "
                "numbered differently and cannot be matched by their definitions. Select the "
                "project that it was annotated in with --project.",
            )
        words.append(aligned or word)
    return AnnotationFile.from_source(source, words)


def read_files(context: SourceContext, paths: Iterable[Path]) -> dict[Path, Source]:
    """Read each of `paths` once. A virtual-sense file is read only as part of its edge list."""
    files = {path.resolve(): path for path in paths}
    virtual_sense_paths = {
        edges.get_virtuals_path(path) for path in files if "edges" in path.name.lower()
    }
    return {
        path: read_annotations(context, path)
        for resolved, path in files.items()
        if resolved not in virtual_sense_paths
    }


def _read_table(context: SourceContext, path: Path) -> Source:
    table = Table(path, context.encoding)
    if table.has_columns(edges.EDGE_COLUMNS[1:3]):
        words = edges.read_edges(table, context.lexicon.get_word)
        is_export = path.name == edges.EDGES_FILE
        return AnnotationFile(words.name, words, has_known_flags=False, is_edges_export=is_export)
    if table.has_columns(edges.VIRTUAL_COLUMNS):
        cause = f"It lists only virtual and split senses. Use the {edges.EDGES_FILE} next to it."
        raise make_read_error(path, cause)
    words = read_sense_table(table)
    return AnnotationFile(
        words.name, words, has_known_flags=table.has_columns([TableColumn("is_known")])
    )
