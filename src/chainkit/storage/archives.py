"""Read compressed files and archives. Their uncompressed size is checked first, in bounded
memory."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from copy import copy
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import IO, cast

from chainkit.errors import make_read_error
from chainkit.storage.files import CHUNK_BYTES, make_size_error

GZIP_MAGIC = b"\x1f\x8b"
GZIP_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)
ZIP_ERRORS = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)
"""The exceptions that zipfile raises for a corrupt archive, depending on the corrupt byte."""
MAX_ZIP_MEMBERS = 10_000
ZIP_MAGIC = b"PK\x03\x04"
ARCHIVE_ERRORS = (*GZIP_ERRORS, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)

_BZIP2_MAGICS = tuple(b"BZh%d1AY&SY" % level for level in range(1, 10))
_XZ_MAGIC = b"\xfd7zXZ\0"
COMPRESSION_MAGICS = (GZIP_MAGIC, _XZ_MAGIC, *_BZIP2_MAGICS)
_TAR_HEADER_BYTES = 512


def is_tar_header(header: bytes) -> bool:
    """Return whether `header`, the first bytes of a file, is a ustar header."""
    return header[257:263] in (b"ustar\0", b"ustar ") and b"\0" in header[:257]


def iter_members(
    path: Path, file: BufferedIOBase, suffix: str, limit: int
) -> Iterator[BufferedIOBase]:
    """Yield a stream for each selected member of an archive, without extracting it to disk.

    Args:
        path: The path to name in errors.
        file: A zip or tar archive. Any other file is yielded itself, decompressed if it is
            seekable.
        suffix: The lowercase suffix of the member names to select.
        limit: The maximum total uncompressed size in bytes.
    """

    def is_selected(name: str) -> bool:
        is_apple_metadata = name.rpartition("/")[2].startswith("._")
        return name.lower().endswith(suffix) and not is_apple_metadata

    if not file.seekable():
        yield file
        return
    if _peek_header(file).startswith(ZIP_MAGIC):
        try:
            archive = zipfile.ZipFile(file)
            check_zip(path, archive, limit)
        except ZIP_ERRORS as error:
            raise zipfile.BadZipFile(str(error)) from error
        for info in archive.infolist():
            if is_selected(info.filename):
                with archive.open(info) as stream:
                    yield cast(BufferedIOBase, stream)
        return
    content = _open_decompressed(path, file, limit)
    if not is_tar_header(_peek_header(content)):
        yield content
        return
    with tarfile.open(fileobj=content, mode="r:") as tar:
        total_bytes = 0
        for member_count, member in enumerate(tar, start=1):
            if (total_bytes := total_bytes + member.size) > limit:  # sparse members expand
                raise make_size_error(path, limit, compressed=True)
            if member_count > MAX_ZIP_MEMBERS:
                raise make_read_error(
                    path, f"The limit is {MAX_ZIP_MEMBERS:,} files in an archive."
                )
            if member.isfile() and is_selected(member.name):
                yield cast(BufferedIOBase, tar.extractfile(member))


def _peek_header(stream: BufferedIOBase) -> bytes:
    header = stream.read(_TAR_HEADER_BYTES)
    stream.seek(0)
    return header


def _open_decompressed(path: Path, file: BufferedIOBase, limit: int) -> BufferedIOBase:
    header = _peek_header(file)
    if header.startswith(GZIP_MAGIC):
        return open_gzip(path, file, limit)
    if not header.startswith(COMPRESSION_MAGICS):
        return file
    source = cast(IO[bytes], file)
    decompressor = lzma.LZMAFile if header.startswith(_XZ_MAGIC) else bz2.BZ2File
    stream = decompressor(source)
    if _measure_stream_size(stream, limit) > limit:
        raise make_size_error(path, limit, compressed=True)
    stream.seek(0)
    return stream


def open_gzip(path: Path, compressed: BufferedIOBase, limit: int) -> gzip.GzipFile:
    """Open `compressed`, the gzip content of `path`, if it expands to at most `limit` bytes."""
    stream = gzip.GzipFile(fileobj=compressed)
    if _measure_stream_size(stream, limit) > limit:
        raise make_size_error(path, limit, compressed=True)
    stream.rewind()
    return stream


def check_zip(path: Path, archive: zipfile.ZipFile, limit: int) -> None:
    """Verify that `archive`, opened from `path`, is safe to read into memory.

    Raise `ChainkitError` if it expands to more than `limit` bytes. Raise `BadZipFile` for too many
    members, an unsupported compression method, or a member that exceeds its declared size.
    """
    members = archive.infolist()
    if sum(member.file_size for member in members) > limit:
        raise make_size_error(path, limit, compressed=True)
    if len(members) > MAX_ZIP_MEMBERS:
        raise zipfile.BadZipFile(f"more than {MAX_ZIP_MEMBERS:,} members")
    for member in members:
        # zipfile cannot decompress the other methods in bounded chunks.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile(f"{member.filename} is not deflated")
        # ZipFile.read decompresses a whole member before it truncates it to the declared size.
        extended_member = copy(member)
        extended_member.file_size += 1
        with archive.open(extended_member) as stream:
            if _measure_stream_size(stream, member.file_size) > member.file_size:
                raise zipfile.BadZipFile(f"{member.filename} exceeds its declared size")


def _measure_stream_size(stream: IO[bytes] | BufferedIOBase, limit: int) -> int:
    """Count the bytes of `stream`, and stop as soon as the count exceeds `limit`."""
    size = 0
    for chunk in iter(partial(stream.read, CHUNK_BYTES), b""):
        if (size := size + len(chunk)) > limit:
            break
    return size
