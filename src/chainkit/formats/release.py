"""ChainNet's release format: `{metadata, content: [word]}`, with every field of every word."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from chainkit.chains.model import MAX_SENSES, Word
from chainkit.chains.source import InMemorySource, Metadata
from chainkit.errors import make_read_error
from chainkit.storage.files import read_bytes, write_bytes

MAX_DEPTH = 32
"""The maximum nesting depth of `metadata`, the only field without a schema."""
MAX_NUMBER = 10**15

# JSON escapes only C0 control characters, but terminals also interpret DEL and C1.
_UNESCAPED_CONTROL_CODES = re.compile(rb"\x7f|\xc2[\x80-\x9f]")
_ENCODER = msgspec.json.Encoder()


def read_release(path: Path) -> InMemorySource:
    """Read the words in `path` without checking annotation rules.

    A single word or a bare list of words is also accepted.
    """
    document = load_json(path)
    if isinstance(document, dict) and "senses" in document:
        document = [document]
    if isinstance(document, list):
        document = {"content": document}
    if not isinstance(document, dict) or not isinstance(document.get("content"), list):
        raise make_read_error(
            path, "It has no “content” list of words, so it is not a ChainNet file."
        )
    metadata = document.get("metadata")
    if not isinstance(metadata, dict | None):
        raise make_read_error(path, "Its “metadata” is not an object.")
    if _measure_depth(metadata) > MAX_DEPTH:
        raise make_read_error(
            path, f"Its “metadata” nests too deeply: the limit is {MAX_DEPTH} levels."
        )
    try:
        _ENCODER.encode(metadata)
    except UnicodeError as error:
        raise make_read_error(path, "Its “metadata” contains an invalid \\u escape.") from error
    words = [
        _parse_word(path, word_number, entry)
        for word_number, entry in enumerate(document["content"], start=1)
    ]
    return InMemorySource(path.stem, words, metadata)


def dump_release(words: Iterable[Word], metadata: Metadata) -> bytes:
    """Encode `words` and `metadata` in the release format."""
    return dump_json({"metadata": metadata, "content": list(words)})


def write_release(path: Path, words: Iterable[Word], metadata: Metadata) -> None:
    """Write `words` and `metadata` to `path` in the release format."""
    write_bytes(path, dump_release(words, metadata))


def load_json(path: Path) -> Any:
    """Parse the JSON file `path`. Invalid input raises `ChainkitError` with its location."""
    data = read_bytes(path)
    if not data.strip():
        raise make_read_error(path, "The file is empty.")
    try:
        return json.loads(data, parse_constant=lambda _: None)  # pandas writes NaN for null
    except json.JSONDecodeError as error:
        location = f"line {error.lineno:,}, column {error.colno:,}"
        if not error.doc[error.pos :].strip() or error.msg.startswith("Unterminated"):
            raise make_read_error(
                path, f"It ends unexpectedly at {location}. It may be truncated."
            ) from error
        raise make_read_error(path, f"It is not JSON: {error.msg} ({location}).") from error
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise make_read_error(
            path, f"Line {line:,} is not UTF-8 text. Save it as UTF-8 JSON."
        ) from error
    except (RecursionError, ValueError) as error:
        raise make_read_error(
            path, "It nests too deeply, or contains a number that is too long."
        ) from error


def dump_json(value: Any) -> bytes:
    """Encode `value` as indented JSON, with all control characters escaped."""
    data = msgspec.json.format(_ENCODER.encode(value), indent=2) + b"\n"
    if b"\x7f" not in data and b"\xc2" not in data:  # fast path that avoids the regex
        return data
    return _UNESCAPED_CONTROL_CODES.sub(lambda code: b"\\u%04x" % code[0][-1], data)


def _measure_depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [part for part in level if isinstance(part, dict | list)]:
        depth += 1
        level = [x for part in level for x in (part.values() if isinstance(part, dict) else part)]
    return depth


def find_limit_violation(word: Word) -> str | None:
    """Return the reason why `word` cannot be stored, or None. Annotation rules are not checked."""
    numbers = (p for s in word.senses for p in (s.label_probability, s.edge_probability))
    if any(number and abs(number) > MAX_NUMBER for number in (word.seconds, *numbers)):
        return "contains a number that is too large"
    if not word.form.strip():
        return "has an empty wordform"
    if len(word.senses) > MAX_SENSES:
        return f"has {len(word.senses):,} senses; the limit is {MAX_SENSES}"
    return None


def _parse_word(path: Path, word_number: int, entry: Any) -> Word:
    form = entry.get("wordform") if isinstance(entry, dict) else None
    name = f"Word {word_number:,}" + (f" ({form})" if isinstance(form, str) and form else "")
    try:
        try:
            word = msgspec.convert(entry, Word)
        except msgspec.ValidationError:
            word = msgspec.convert(_normalize_record(entry), Word, strict=False)
        _ENCODER.encode(word)  # reject lone surrogates, which cannot be stored or displayed
    except msgspec.ValidationError as error:
        raise make_read_error(path, f"{name}: {_format_validation_error(str(error))}") from error
    except UnicodeError as error:
        raise make_read_error(path, f"{name} contains an invalid \\u escape.") from error
    if violation := find_limit_violation(word):
        raise make_read_error(path, f"{name} {violation}.")
    if all(sense.form for sense in word.senses):
        return word
    senses = tuple(msgspec.structs.replace(s, form=s.form or word.form) for s in word.senses)
    return msgspec.structs.replace(word, senses=senses)


def _normalize_record(record: Any, max_depth: int = 3) -> Any:
    """Normalize the spelling of labels (`"Metaphor"`) and integer ids in a word, sense or
    feature."""
    if not isinstance(record, dict) or not max_depth:
        return record
    normalized = {}
    for key, value in record.items():
        if key == "label" and isinstance(value, str):
            value = value.strip().lower()
        elif key in ("sense_id", "child_of", "annotator_id") and type(value) is int:
            value = str(value)
        elif isinstance(value, list):
            value = [_normalize_record(item, max_depth - 1) for item in value]
        normalized[key] = value
    return normalized


def _format_validation_error(message: str) -> str:
    """Rewrite msgspec's error `message` with a readable, 1-based location."""
    cause, _, location = message.partition(" - at `$")
    location = re.sub(
        r"\.(\w+)s\[(\d+)\]", lambda m: f"{m[1]} {int(m[2]) + 1}, ", location.rstrip("`")
    )
    location = re.sub(r"\.(\w+)", r"field \1", location).rstrip(", ")
    if "`from_sense`" in cause or "`clusters`" in cause:
        cause += ", so this is one of the simple files, which cannot be imported"
    elif "unknown field" in cause:
        cause += ", which is not in the ChainNet format; rename or remove it"
    elif "`senses`" in cause:
        cause += "; this is not the ChainNet release format"
    cause = cause.replace("Invalid enum value", "Invalid label")
    return f"{location}: {cause}." if location else f"{cause}."
