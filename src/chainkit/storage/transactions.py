"""Replacing several files of a directory atomically, without touching its other entries.

No system call renames two files at once, so the files are switched through one symbolic link:

1. A hidden transaction directory gets `old/`, `new/` and a link `current` to `old`.
2. Each file becomes a link to `current/NAME`, which has the same content.
3. One rename points `current` at `new`. This is the commit.
4. Each link is replaced by the file that it points at.

After a kill at any step, every program reads all old files or all new ones. The next transaction
in the directory performs step 4 for the killed one.
"""

__lazy_modules__ = ["fcntl"]

import fcntl
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from chainkit.storage.files import (
    create_directory_atomically,
    prepare_replacement,
    reserve_temporary_path,
)

_TRANSACTION_PREFIX = ".chainkit-transaction-"


@contextmanager
def replace_files(
    directory: Path, check_target: Callable[[Path], None], obsolete_paths: Iterable[Path] = ()
) -> Iterator[Path]:
    """Yield a staging directory whose files replace those of `directory` if the block succeeds.

    `obsolete_paths`, which are under `directory`, are deleted in the same transaction.
    `check_target` is called first with each path to replace or delete, and may raise.
    """
    if not directory.exists():
        with create_directory_atomically(directory) as staging:
            yield staging
            for name in _list_files(staging):
                check_target(directory / name)
                prepare_replacement(staging / name, directory / name)
        return
    with reserve_temporary_path(directory / "staging", reported_path=directory) as staging:
        staging.mkdir()
        yield staging
        with _lock_directory(directory):
            _finish_transactions(directory)
            new_names = _list_files(staging)
            obsolete_names = (p.relative_to(directory) for p in obsolete_paths if p.is_file())
            names = sorted({*new_names, *obsolete_names})
            for name in names:
                check_target(directory / name)
            for name in new_names:
                prepare_replacement(staging / name, directory / name)
            try:
                _commit_transaction(directory, staging, names)
                _finish_transactions(directory)
            except BaseException:
                _finish_transactions(directory)
                raise


def _commit_transaction(directory: Path, staging: Path, names: Sequence[Path]) -> None:
    transaction = directory / f"{_TRANSACTION_PREFIX}{os.urandom(4).hex()}"
    (transaction / "old").mkdir(parents=True)
    staging.rename(transaction / "new")
    if not _create_version_link(transaction):
        _rename_sequentially(directory, transaction, names)
        return
    temporary_link = transaction / "link"
    for name in names:
        _back_up_file(directory / name, transaction / "old" / name)
        temporary_link.symlink_to(_get_link_target(transaction, name))
        temporary_link.replace(directory / name)
    temporary_link.symlink_to("new")
    temporary_link.replace(transaction / "current")


def _create_version_link(transaction: Path) -> bool:
    """Return False without symbolic links. Windows cannot rename over a link to a directory."""
    if sys.platform != "win32":
        with suppress(OSError):
            (transaction / "current").symlink_to("old")
    return (transaction / "current").is_symlink()


def _rename_sequentially(directory: Path, transaction: Path, names: Sequence[Path]) -> None:
    """Move every old file out before any new one moves in, so that versions never mix."""
    for name in names:
        if os.path.lexists(directory / name):
            (transaction / "old" / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).rename(transaction / "old" / name)
    (transaction / "committed").touch()


def _back_up_file(path: Path, backup_path: Path) -> None:
    backup_path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_symlink():
        backup_path.symlink_to(path.resolve())
    elif path.exists():
        try:
            backup_path.hardlink_to(path)
        except OSError:  # the file system has no hard links, or the file has another owner
            shutil.copy2(path, backup_path)


def _finish_transactions(directory: Path) -> None:
    """Complete each committed transaction, and roll back each uncommitted one."""
    for transaction in list(directory.glob(f"{_TRANSACTION_PREFIX}*")):
        if (transaction / "current").is_symlink():
            _replace_links(directory, transaction)
        else:
            version = transaction / ("new" if (transaction / "committed").exists() else "old")
            for name in _list_files(version):
                if not os.path.lexists(directory / name):
                    (version / name).rename(directory / name)
        # A partly deleted transaction directory must not be recovered a second time.
        with reserve_temporary_path(directory / "staging", reported_path=directory) as trash:
            transaction.rename(trash)


def _replace_links(directory: Path, transaction: Path) -> None:
    for name in {*_list_files(transaction / "old"), *_list_files(transaction / "new")}:
        path, content_path = directory / name, transaction / "current" / name
        if path.is_symlink() and path.readlink() == _get_link_target(transaction, name):
            if os.path.lexists(content_path):
                content_path.replace(path)
            else:
                path.unlink()


def _get_link_target(transaction: Path, name: Path) -> Path:
    """Return a relative target, which stays valid if the directory is moved or copied."""
    return Path(*[".."] * len(name.parent.parts), transaction.name, "current", name)


def _list_files(directory: Path) -> list[Path]:
    return [path.relative_to(directory) for path in directory.rglob("*") if not path.is_dir()]


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Serialize transactions, so that none mistakes a running one for a killed one."""
    if sys.platform == "win32":
        yield
        return
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems cannot lock a directory
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
