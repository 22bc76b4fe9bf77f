"""The editor's modal dialogs, which prevent typed-ahead text from running as commands."""

from rich.text import Text
from textual.app import ComposeResult
from textual.events import Key
from textual.widgets import Static, TextArea

from chainkit.text import escape_control_characters, sanitize_line
from chainkit.tui.widgets.dialogs import ConfirmDialog, Dialog


class WrappingField(TextArea):
    """A single-line text field with soft wrapping. Enter accepts the dialog."""

    async def on_key(self, event: Key) -> None:
        if event.key == "enter":
            event.stop().prevent_default()
            await self.run_action("screen.accept_input")


class WrappingPromptDialog(Dialog[str]):
    """A prompt for a definition or a note.

    Args:
        title: The border title.
        question: The text above the field.
        text: The initial content of the field.
        select_all: Whether to select `text`, so that typing replaces it.
        error: A validation error to show below the field, or "".
    """

    DEFAULT_CSS = """
    WrappingPromptDialog WrappingField { height: auto; min-height: 3; max-height: 10; margin: 1 0; }
    WrappingPromptDialog WrappingField, WrappingPromptDialog WrappingField:focus {
        background: $panel;
    }
    """
    KEY_HINTS = (("enter", "done", "accept_input"), ("esc", "cancel", "close_dialog(None)"))
    CLICK_OUTSIDE_CLOSES = False  # a click that refocuses the window must not discard the text

    def __init__(self, title: str, question: str, text: str, select_all: bool, error: str) -> None:
        super().__init__(title)
        self.question, self.error, self.select_all = question, error, select_all
        # A trailing space is significant in text that is resumed in mid-sentence.
        text = sanitize_line(text) + " " * text.endswith(" ")
        self.field = WrappingField(text, compact=True, highlight_cursor_line=False)

    def compose_body(self) -> ComposeResult:
        yield Static(Text(escape_control_characters(self.question)))
        yield self.field
        if self.error:
            yield Static(Text(f"✗ {escape_control_characters(self.error)}", "bold"))

    def on_mount(self) -> None:
        if self.select_all:
            self.field.select_all()
        else:
            self.field.move_cursor(self.field.document.end)

    def action_accept_input(self) -> None:
        self.action_close_dialog(self.field.text)


class RejectionDialog(Dialog[None]):
    """Shows the `reason` that a command failed, and consumes every key until it is closed."""

    def __init__(self, reason: str) -> None:
        super().__init__("Not allowed")
        self.reason = reason

    def compose_body(self) -> ComposeResult:
        reason = escape_control_characters(self.reason)
        yield Static(Text(f"{reason}\n\nTyping is ignored until you close this."))


class ConduitConfirmDialog(ConfirmDialog):
    """Asks for confirmation of a new conduit, with the text `question`.

    A label key opens it unexpectedly, so it ignores typed-ahead text that is not a prefix of "yes".
    """

    def __init__(self, question: str) -> None:
        super().__init__("Make a conduit?", question)
        self._typed_text = ""
        self._warning = Static()
        self._warning.display = False

    def compose_body(self) -> ComposeResult:
        yield from super().compose_body()
        yield self._warning

    def on_key(self, event: Key) -> None:
        keymap = self.app.keymap
        binding_ids = "dialog.yes", "dialog.no", "dialog.close"
        if any(
            event.key in keymap.overrides.get(binding_id, "").split(",")
            for binding_id in binding_ids
        ):
            return
        if event.is_printable:
            event.stop()
            self._typed_text += event.character or ""
        is_affirmative = "yes".startswith(self._typed_text.lower())
        if not is_affirmative:
            if event.key == "enter":
                event.stop()
            hint = f"Press {keymap['dialog.close']}, then enter the label again."
            self._warning.update(Text(f"\nIgnored “{self._typed_text}”. {hint}", "bold"))
            self._warning.display = True
