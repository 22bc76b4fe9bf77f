"""Copy text to the user's clipboard, and report only what is known to have happened."""

import os
import subprocess
import sys

TIMEOUT_SECONDS = 2


def copy_to_system_clipboard(text: str) -> bool:
    """Pipe `text` to a clipboard program, and return whether one exited with status 0."""
    for command, encoding in _list_clipboard_commands():
        try:
            subprocess.run(
                command,
                input=text.encode(encoding, errors="replace"),
                # Not pipes: xclip and wl-copy fork a server, which would keep them open.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"LC_ALL": "en_US.UTF-8"},  # pbcopy decodes by the locale
                timeout=TIMEOUT_SECONDS,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            continue
        return True
    return False


def describe_copy(subject: str, is_confirmed: bool) -> str:
    """Return the notification for a copy of `subject`, such as "the command"."""
    if is_confirmed:
        return f"Copied {subject}."
    return (
        f"Asked the terminal to copy {subject}. If nothing pastes, select it with Shift held "
        "(Option or Fn on a Mac)."
    )


def _list_clipboard_commands() -> list[tuple[list[str], str]]:
    """Return each command that may reach the user's clipboard, with its input encoding."""
    commands = []
    if "SSH_CONNECTION" in os.environ:  # the user's clipboard is on another machine
        return []
    if sys.platform == "darwin":
        commands.append((["pbcopy"], "utf-8"))
    if sys.platform == "win32" or "WSL_DISTRO_NAME" in os.environ:
        commands.append((["clip.exe"], "utf-16-le"))
    if os.environ.get("WAYLAND_DISPLAY"):
        commands.append((["wl-copy"], "utf-8"))
    if os.environ.get("DISPLAY"):
        commands.append((["xclip", "-selection", "clipboard"], "utf-8"))
        commands.append((["xsel", "--clipboard", "--input"], "utf-8"))
    return commands
