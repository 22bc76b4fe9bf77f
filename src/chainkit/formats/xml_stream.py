"""A streaming reader for untrusted XML. It never expands entities or opens external resources."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import NoReturn
from xml.parsers import expat

from chainkit.errors import ChainkitError, make_read_error
from chainkit.storage.files import CHUNK_BYTES

MAX_DEPTH = 32
MAX_NODE_BYTES = 10 * 1024**2
"""The maximum size of one tag, one comment, or the text of one element."""

_DOCTYPE = re.compile(rb"<!DOCTYPE[^\[<>]*>")


class XmlReader(ABC):
    """A SAX-style reader. Subclasses handle tags and capture text with `begin_text`.

    `path` is used in error messages.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.open_tags: list[str] = []
        """The stack of open elements, from the root to the current one."""
        self._text: list[str] | None = None
        self._text_start_offset = 0
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = self._parser.specified_attributes = True
        self._parser.StartElementHandler = self._push_element
        self._parser.EndElementHandler = self._pop_element
        self._parser.CharacterDataHandler = self._append_text
        self._parser.EntityDeclHandler = self._parser.SkippedEntityHandler = self._reject_entity

    @abstractmethod
    def handle_start_tag(self, tag: str, attributes: dict[str, str]) -> None:
        """Handle the start of the element `tag` with `attributes`."""

    @abstractmethod
    def handle_end_tag(self, tag: str) -> None:
        """Handle the end of the element `tag`."""

    def parse_stream(self, stream: BufferedIOBase) -> Iterator[None]:
        """Parse `stream`, yielding after each chunk so that the caller can consume the results."""
        # Remove the DOCTYPE: with an external DTD, expat drops undefined entities in attributes.
        chunk = _DOCTYPE.sub(lambda m: b"\n" * m[0].count(b"\n"), stream.read(CHUNK_BYTES), 1)
        bytes_read = 0
        while chunk:
            self._parse_chunk(chunk)
            bytes_read += len(chunk)
            buffer_start_offset = (
                self._parser.CurrentByteIndex if self._text is None else self._text_start_offset
            )
            if bytes_read - buffer_start_offset > MAX_NODE_BYTES:
                raise self.make_error(
                    f"A tag or text node is over the limit of {MAX_NODE_BYTES >> 20} MB."
                )
            yield
            chunk = stream.read(CHUNK_BYTES)
        self._parse_chunk(b"")
        yield

    def begin_text(self) -> None:
        """Start capturing character data."""
        self._text, self._text_start_offset = [], self._parser.CurrentByteIndex

    def end_text(self) -> str | None:
        """Return the whitespace-normalized text since `begin_text`, or None if not capturing."""
        fragments, self._text = self._text, None
        return None if fragments is None else " ".join("".join(fragments).split())

    def make_error(self, cause: str) -> ChainkitError:
        """Return an error for `cause` that includes the file and the current line number."""
        return make_read_error(self.path, cause, self._parser.CurrentLineNumber)

    def _parse_chunk(self, chunk: bytes) -> None:
        try:
            self._parser.Parse(chunk, not chunk)
        except expat.ExpatError as error:
            cause = f"{expat.ErrorString(error.code)} (column {error.offset + 1:,})."
            if not chunk and self.open_tags:
                cause += " It ends unexpectedly and may be truncated."
            raise self.make_error(f"It is not well-formed XML: {cause}") from error
        except (LookupError, ValueError) as error:
            cause = "Its encoding is not supported. Save it as UTF-8."
            raise make_read_error(self.path, cause) from error

    def _push_element(self, tag: str, attributes: dict[str, str]) -> None:
        self.open_tags.append(tag)
        if len(self.open_tags) > MAX_DEPTH:
            raise self.make_error(f"It nests too deeply: the limit is {MAX_DEPTH} levels.")
        self.handle_start_tag(tag, attributes)

    def _pop_element(self, tag: str) -> None:
        self.handle_end_tag(tag)
        self.open_tags.pop()

    def _append_text(self, text: str) -> None:
        if self._text is not None:
            self._text.append(text)

    def _reject_entity(self, name: str, *_: object) -> NoReturn:
        raise self.make_error(
            f"It uses the entity “{name}”. Entities are not expanded: replace it with its text."
        )
