"""A run is a directory under the project's `runs/`. docs/runs.md describes its files."""

__lazy_modules__ = ["chainkit.project.database", "filelock", "importlib"]

import hashlib
import re
import shlex
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import msgspec
from filelock import BaseFileLock, FileLock
from msgspec import Meta, Struct

from chainkit.errors import ChainkitError, UsageError
from chainkit.project.database import Project
from chainkit.runs.events import RunHistory, RunStatus, read_complete_lines
from chainkit.runs.launcher import check_distributed_support
from chainkit.runs.registry import RUN_KINDS, RunKind, format_train_hint, get_run_kind
from chainkit.storage.files import create_directory_atomically, read_bytes, write_bytes
from chainkit.storage.paths import get_default_project_directory
from chainkit.storage.versioning import check_format_version
from chainkit.text import format_list

FORMAT_VERSION = 1
MAX_NAME_LENGTH = 60
_NAME_PATTERN = re.compile(rf"\w([\w.-]{{0,{MAX_NAME_LENGTH - 2}}}\w)?")
_RECORDED_PACKAGES = ("chainkit", "torch", "transformers", "accelerate", "peft")
_LOG_TAIL_BYTES = 64_000
# Longer than another reader holds the lock while probing it.
_PROBE_TIMEOUT_SECONDS = 0.02


class RunConfig(Struct, kw_only=True):
    """The content of a run's `config.json`."""

    format: int = FORMAT_VERSION
    kind: Annotated[str, Meta(pattern=r"^[a-z]+\Z")]
    """A key of `registry.RUN_KINDS`."""
    seed: int
    options: dict[str, Any]
    created: float
    versions: dict[str, str]
    checksums: dict[str, str]
    """The SHA-256 of each file in `data/`."""


class _FormatHeader(Struct):
    format: int


class Run:
    """Access to the config, data, events, log and checkpoints in a run's `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.name = directory.name
        self.log_file = directory / "log.txt"
        self.stop_file = directory / "stop"
        self.history = RunHistory(directory / "events.jsonl")
        """Updated by `get_status`."""
        self.holds_lock = False
        """Whether this instance is executing the run, in which case the lock need not be probed."""

    @property
    def project_directory(self) -> Path:
        return self.directory.parent.parent

    @cached_property
    def config(self) -> RunConfig:
        path = self.directory / "config.json"
        text = read_bytes(path)
        try:
            version = msgspec.json.decode(text, type=_FormatHeader).format
            check_format_version(self.directory, version, FORMAT_VERSION)
            return msgspec.json.decode(text, type=RunConfig)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise ChainkitError(f"Cannot read {path}", f"It is damaged: {error}.") from error

    def load_config(self) -> RunConfig:
        """Read `config.json` now. Raises ChainkitError if it is unreadable or too new."""
        return self.config

    @property
    def kind(self) -> str | None:
        """The kind's name, or None if the config is unreadable, so that listing runs never
        fails."""
        try:
            return self.config.kind
        except ChainkitError:
            return None

    @property
    def created(self) -> float:
        return self.config.created if self.kind else 0.0

    def find_kind(self) -> RunKind | None:
        """Return the run's registry row, or None if its kind is unreadable or not registered."""
        return RUN_KINDS.get(self.kind or "")

    def require_kind(self, kind: str) -> None:
        """Raise `UsageError` unless the run is of the kind named `kind`."""
        if self.config.kind != kind:
            expected = get_run_kind(kind)
            raise UsageError(
                f"“{self.name}” is not a {expected.label} run",
                f"Its kind is {self.config.kind}. {expected.train_hint}",
            )

    def load_options[Options](self, options_type: type[Options]) -> Options:
        """Return the options in the run's config, validated as `options_type`."""
        try:
            return msgspec.convert(self.config.options, options_type)
        except msgspec.ValidationError as error:
            raise ChainkitError(
                f"Cannot read the settings of “{self.name}”", f"{error}."
            ) from error

    def read_data(self, name: str) -> bytes:
        """Return the file `name` of the run's data snapshot, after verifying its checksum."""
        path = self.directory / "data" / name
        content = read_bytes(path)
        if hashlib.sha256(content).hexdigest() != self.config.checksums.get(name):
            raise ChainkitError(
                f"The data of the run “{self.name}” has changed",
                f"{path} does not match its checksum. Restore it, or start a new run.",
            )
        return content

    def get_checkpoint_path(self, stage: str, tag: str) -> Path:
        """Return the path of the checkpoint of `stage`. `tag` is `best` or `last`."""
        return self.directory / "checkpoints" / f"{stage}.{tag}.safetensors"

    def create_lock(self, timeout: float) -> BaseFileLock:
        """Return the file lock that the training process holds, with `timeout` in seconds.

        The operating system releases it when that process exits, even if it is killed.
        """
        return FileLock(
            self.directory / "lock", timeout=timeout, poll_interval=_PROBE_TIMEOUT_SECONDS / 2
        )

    @property
    def stop_requested(self) -> bool:
        return self.stop_file.exists()

    def get_status(self) -> RunStatus:
        """Read new events into `history` and return the current status."""
        self.history.read_new_events()
        if self.history.started and not self.history.ended:
            if self.holds_lock or self._is_locked():
                return RunStatus.STOPPING if self.stop_requested else RunStatus.RUNNING
            self.history.read_new_events()  # the run may have ended during the probe
        if self.history.ended:
            return self.history.ended.status
        return RunStatus.DEAD if self.history.started else RunStatus.WAITING

    def get_error(self, status: RunStatus) -> ChainkitError | None:
        """Return the error to show for this run, whose status is `status`, or None."""
        try:
            self.load_config()
        except ChainkitError as error:
            return error
        if status is RunStatus.FAILED and (ended := self.history.ended):
            return ChainkitError(ended.title, ended.message)
        if status is RunStatus.DEAD:
            return ChainkitError(
                "The process exited unexpectedly",
                "It was killed, or the machine shut down or ran out of memory. "
                "The run can resume from its last checkpoint.",
            )
        return None

    def read_log_tail(self) -> list[str]:
        """Return the complete lines in the last `_LOG_TAIL_BYTES` bytes of the log."""
        size = self.log_file.stat().st_size if self.log_file.exists() else 0
        start_offset = max(0, size - _LOG_TAIL_BYTES)
        return self.read_log_lines(start_offset)[0][bool(start_offset) :]

    def read_log_lines(self, offset: int) -> tuple[list[str], int]:
        """Return the log's complete lines from byte `offset`, and the next offset."""
        lines, offset = read_complete_lines(self.log_file, offset)
        return [line.decode(errors="replace") for line in lines], offset

    def _is_locked(self) -> bool:
        try:
            with self.create_lock(_PROBE_TIMEOUT_SECONDS):
                return False
        except (
            OSError
        ):  # a timeout, or a read-only directory, where the events determine the status
            return True


def get_runs_directory(project: Project) -> Path:
    """Return the directory that contains the runs of `project`."""
    return project.directory / "runs"


def format_command_line(project_directory: Path, *arguments: str) -> str:
    """Return a shell-quoted chainkit command with `arguments`.

    `--project` is appended unless `project_directory` is the default project.
    """
    is_custom_project = project_directory != get_default_project_directory().resolve()
    project_option = ["--project", str(project_directory)] if is_custom_project else []
    return shlex.join(["chainkit", *arguments, *project_option])


def list_runs(project: Project, kind: str | None = None) -> list[Run]:
    """Return the runs of the kind named `kind`, or of every kind if it is None, newest first."""
    runs = (Run(path.parent) for path in get_runs_directory(project).glob("[!.]*/config.json"))
    matches = (run for run in runs if kind in (None, run.kind))
    return sorted(matches, key=lambda run: run.created, reverse=True)


def open_run(project: Project, name: str, kind: str | None = None) -> Run:
    """Return the run called `name`, which is case-insensitive and may have the prefix `run:`.

    Raise `UsageError` if there is none, or if `kind` is given and the run is of another kind.
    """
    runs = list_runs(project)
    for run in runs:
        if run.name.casefold() == name.removeprefix("run:").casefold():
            if kind is not None:
                run.require_kind(kind)
            return run
    available_runs = (
        f"Available runs: {format_list([run.name for run in runs], 10)}." if runs else ""
    )
    raise UsageError(
        f"No run is called “{name}”",
        available_runs or f"The project has no runs. {format_train_hint()}",
    )


def find_unused_name(project: Project, stem: str) -> str:
    """Return the first of `stem-1`, `stem-2`, ... that no run of `project` has."""
    used_names = _get_used_names(project)
    return next(name for number in count(1) if (name := f"{stem}-{number}") not in used_names)


def check_run_name(project: Project, name: str) -> None:
    """Raise `UsageError` if `name` is not a safe directory name or is in use in `project`."""
    if not _NAME_PATTERN.fullmatch(name):
        raise UsageError(
            f"“{name[:MAX_NAME_LENGTH]}” is not a valid run name",
            f"Use up to {MAX_NAME_LENGTH} letters, digits and underscores, "
            "with dots or hyphens between them.",
        )
    if name.casefold() in _get_used_names(project):
        raise UsageError(
            f"A run called “{name}” already exists",
            f"Choose another name, or resume it: chainkit runs resume {name}",
        )


def create_run_directory(
    project: Project,
    kind: str,
    name: str | None,
    seed: int,
    options: Mapping[str, Any],
    data: Mapping[str, bytes],
) -> Run:
    """Create a run's directory atomically.

    Args:
        project: The project that stores the run.
        kind: A key of `registry.RUN_KINDS`.
        name: The run's name. None generates one from `kind`.
        seed: The random seed.
        options: The task's options, stored in `config.json`.
        data: File contents by name. They are stored under `data/`, so that a resumed run trains on
            the same data even if the project has changed.
    """
    check_distributed_support(kind)
    name = find_unused_name(project, kind) if name is None else name
    check_run_name(project, name)
    config = RunConfig(
        kind=kind,
        seed=seed,
        options=dict(options),
        created=time.time(),
        versions=_get_package_versions(),
        checksums={
            file_name: hashlib.sha256(content).hexdigest() for file_name, content in data.items()
        },
    )
    directory = get_runs_directory(project) / name
    try:
        with create_directory_atomically(directory) as temporary_directory:
            for file_name, content in data.items():
                write_bytes(temporary_directory / "data" / file_name, content)
            write_bytes(
                temporary_directory / "config.json",
                msgspec.json.format(msgspec.json.encode(config)),
            )
    except ChainkitError:
        check_run_name(project, name)  # another process may have used the name concurrently
        raise
    return Run(directory)


def _get_used_names(project: Project) -> set[str]:
    return {path.name.casefold() for path in get_runs_directory(project).glob("*")}


def _get_package_versions() -> dict[str, str]:
    versions = {"python": sys.version.split()[0]}
    for package in _RECORDED_PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
