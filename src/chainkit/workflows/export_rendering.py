"""Rendering selected words in an export format, and writing the files atomically."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from chainkit.chains.model import MODEL_LABELLED, Sense, Word
from chainkit.chains.sense_key import is_noun_key
from chainkit.chains.source import Metadata
from chainkit.drawing.dot import render_dot
from chainkit.drawing.svg import render_svg
from chainkit.drawing.tikz import render_tikz
from chainkit.errors import ChainkitError, UsageError
from chainkit.formats import lmf
from chainkit.formats.edges import encode_edge_files
from chainkit.formats.lmf_lexicon import read_lmf
from chainkit.formats.release import dump_release
from chainkit.formats.sense_table import encode_sense_table
from chainkit.formats.simple import encode_simple_files
from chainkit.project.inventory import load_inventory, load_lexicon_metadata
from chainkit.project.outputs import (
    find_side_file_path,
    write_output_directory,
    write_with_side_files,
)
from chainkit.storage.files import is_stream
from chainkit.text import format_count, format_list
from chainkit.workspace import Workspace

FORMATS_BY_SUFFIX = {
    ".json": "chainnet",
    ".csv": "csv",
    ".xml": "lmf",
    ".svg": "svg",
    ".dot": "dot",
    ".tex": "tikz",
}
FOREST_ONLY_FORMATS = ("simple", "edges", "lmf")
"""The formats that store no features, and only one reading per word."""
_DIAGRAM_RENDERERS = {"svg": render_svg, "dot": render_dot, "tikz": render_tikz}


class RenderedExport(NamedTuple):
    """The content of each file of an export, and the words that it includes."""

    files: dict[Path, bytes]
    words: list[Word]
    notes: list[str]
    """Messages on data that the format omits, and on how to load the files."""


def render_export(
    workspace: Workspace,
    format: str,
    path: Path,
    words: list[Word],
    metadata: Metadata,
    base: Path | None = None,
) -> RenderedExport:
    """Render `words` in memory, without writing any file.

    Args:
        workspace: Provides the lexicon for the `lmf` format.
        format: `simple`, `edges` or a value of `FORMATS_BY_SUFFIX`.
        path: The output file, or the output directory for `simple` and `edges`.
        words: The readings to export.
        metadata: The attribution, for formats that store it.
        base: The WN-LMF file that an `lmf` export extends.
    """
    notes: list[str] = []
    if format in FOREST_ONLY_FORMATS:
        words = _keep_first_readings(words, notes)
    if format == "chainnet":
        files = {path: dump_release(words, metadata)}
    elif format == "csv":
        files = {path: encode_sense_table(words)}
    elif format == "simple":
        files = _resolve_output_paths(
            path, encode_simple_files(words, _mark_model_labelled(metadata, words))
        )
    elif format == "edges":
        words = _keep_words_with_edges(words, notes)
        files = _resolve_output_paths(path, encode_edge_files(words))
    elif format == "lmf":
        words = _keep_words_with_edges(words, notes)
        files = _render_lmf_files(workspace, path, words, metadata, base, notes)
    else:
        files = {path: _DIAGRAM_RENDERERS[format](words).encode()}
    return RenderedExport(files, words, notes)


def write_files(files: Mapping[Path, bytes], output_path: Path) -> list[str]:
    """Write `files`, and return notes on any backup that was made.

    `output_path` is the user-specified path: one of `files`, or the directory that contains them.
    """
    if output_path in files:
        write_with_side_files(output_path, files)
        return []
    return write_output_directory(output_path, {path.name: data for path, data in files.items()})


def _resolve_output_paths(directory: Path, files: Mapping[str, bytes]) -> dict[Path, bytes]:
    if directory.exists() and not directory.is_dir():
        raise UsageError(
            f"Cannot write {directory}", "This format has several files, so -o must be a directory."
        )
    return {directory / name: data for name, data in files.items()}


def _mark_model_labelled(metadata: Metadata, words: list[Word]) -> Metadata:
    model_labelled_count = sum(word.model_labelled for word in words)
    if not model_labelled_count:
        return metadata
    return {
        **metadata,
        MODEL_LABELLED: f"{model_labelled_count} of {format_count(len(words), 'word')}",
    }


def _keep_first_readings(words: list[Word], notes: list[str]) -> list[Word]:
    first_readings: dict[str, Word] = {}
    duplicate_forms = [
        word.form for word in words if first_readings.setdefault(word.form, word) is not word
    ]
    if duplicate_forms:
        forms = format_list(list(dict.fromkeys(duplicate_forms)))
        notes.append(f"This format stores one reading per word. Kept the first reading of {forms}.")
    return list(first_readings.values())


def _keep_words_with_edges(words: list[Word], notes: list[str]) -> list[Word]:
    kept = [word for word in words if any(sense.parent for sense in word.senses)]
    if not kept:
        raise ChainkitError(
            "Nothing to export",
            "This format stores only metaphors and metonyms, and these words have none. "
            "--format chainnet stores everything.",
        )
    if omitted_count := len(words) - len(kept):
        notes.append(
            f"This format omits {format_count(omitted_count, 'word')} with only prototypes."
        )
    return kept


def _render_lmf_files(
    workspace: Workspace,
    path: Path,
    words: list[Word],
    metadata: Metadata,
    base_file: Path | None,
    notes: list[str],
) -> dict[Path, bytes]:
    files = {}
    lexicon_metadata = load_lexicon_metadata(workspace.project)
    if base_file is not None:
        language = (
            (lexicon_metadata.lmf_id or lexicon_metadata.language) if lexicon_metadata else "en"
        )
        base = lmf.create_base_from_lexicon(read_lmf(base_file, language, workspace.progress))
    elif lexicon_metadata is None:
        base = lmf.create_oewn_base(lambda sense: _get_lemma(workspace, sense))
        notes.append(
            "Open English WordNet has changed some of WordNet 3.0's senses, and `wn` refuses an "
            "extension that names a missing one. --base with its file omits those senses."
        )
    elif (
        lexicon_metadata.lmf_id
        and lexicon_metadata.lmf_version
        and (inventory := load_inventory(workspace.project))
    ):
        addresses = {
            key: lmf.SenseAddress(entry, key) for key, entry in inventory.lmf_entries.items()
        }
        base_identity = (
            lexicon_metadata.lmf_id,
            lexicon_metadata.lmf_version,
            lexicon_metadata.language,
        )
        base = lmf.BaseLexicon(*base_identity, lambda sense: addresses.get(sense.key or ""))
    else:
        if is_stream(path):
            raise UsageError(
                f"Cannot write {path}",
                "This export needs a second file for the project's senses. Set -o to a file name, "
                "or specify an existing wordnet with --base.",
            )
        senses = workspace.lexicon.iter_words()
        base, base_xml = lmf.build_base_lexicon(
            lexicon_metadata.name, lexicon_metadata.digest[:8], lexicon_metadata.language, senses
        )
        base_path = find_side_file_path(path.with_name(f"{path.stem}-base.xml"), base_xml)
        files[base_path] = base_xml
        notes.append(f"{base_path} holds the project's senses as a wordnet. Load it first.")
    lmf_extension = lmf.build_extension(words, metadata, base)
    missing_message = (
        f"{base.id}:{base.version} lacks {format_count(len(lmf_extension.missing_senses), 'sense')}"
    )
    if not lmf_extension.edge_count:
        cause = (
            f"{missing_message}: {format_list(lmf_extension.missing_senses)}. "
            if lmf_extension.missing_senses
            else ""
        )
        raise ChainkitError(
            "Nothing to export", f"{cause}No edge is left. --base names the wordnet to extend."
        )
    if lmf_extension.missing_senses:
        missing_text = format_list(lmf_extension.missing_senses)
        notes.append(f"{missing_message}, whose edges were omitted: {missing_text}.")
    count_text = format_count(lmf_extension.edge_count, "edge")
    notes.append(f"It extends {base.id}:{base.version} with {count_text}.")
    return {path: lmf_extension.xml, **files}


def _get_lemma(workspace: Workspace, sense: Sense) -> str:
    facts = workspace.lexicon.get_sense_facts(sense.form) if is_noun_key(sense.key) else ()
    return next((fact.lemma for fact in facts if fact.key == sense.key), sense.form)
