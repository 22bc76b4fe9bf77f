"""The clipboard programs are shell scripts on a temporary PATH."""

import sys

import pytest

from chainkit.tui.clipboard import copy_to_system_clipboard
from tests.tui.support import open_app

TEXT = "chainkit show 'año' $(x)"


def install_program(directory, name, exit_status=0):
    program = directory / name
    program.write_text(f'#!/bin/sh\n/bin/cat > "$0.input"\nexit {exit_status}\n')
    program.chmod(0o755)
    return directory / f"{name}.input"


@pytest.fixture(autouse=True)
def isolate_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("SSH_CONNECTION", "WSL_DISTRO_NAME", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DISPLAY", ":99")


def test_copy_uses_pbcopy_on_macos(tmp_path, monkeypatch):
    input_file = install_program(tmp_path, "pbcopy")
    monkeypatch.setattr(sys, "platform", "darwin")
    assert copy_to_system_clipboard(TEXT)
    assert input_file.read_text(encoding="utf-8") == TEXT


def test_copy_skips_the_remote_clipboard_over_ssh(tmp_path, monkeypatch):
    input_file = install_program(tmp_path, "xclip")
    monkeypatch.setenv("SSH_CONNECTION", "set")
    assert not copy_to_system_clipboard(TEXT)
    assert not input_file.exists()


@pytest.mark.parametrize(
    ("exit_status", "expected"),
    [(0, "Copied the command."), (1, "Asked the terminal to copy the command.")],
)
async def test_copy_text_claims_only_confirmed_success(
    spanish_workspace, tmp_path, exit_status, expected
):
    install_program(tmp_path, "xsel", exit_status)
    async with open_app(spanish_workspace) as user:
        user.app.copy_text(TEXT, "the command")
        await user.wait_until(lambda: user.notification_text)
        assert user.notification_text.startswith(expected)
        assert user.app.clipboard == TEXT
