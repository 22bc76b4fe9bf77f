"""The placeholder that a screen or pane shows in its empty, loading and error states."""

from rich.spinner import Spinner
from rich.text import Text
from textual.widget import Widget

from chainkit.errors import ChainkitError
from chainkit.text import escape_control_characters


class Notice(Widget):
    """A centered message or spinner."""

    DEFAULT_CSS = """
    Notice { height: 1fr; padding: 0 2; content-align: center middle; text-align: center; }
    """

    _content: Text | Spinner = Text()

    def show_message(self, heading: str, *paragraphs: str) -> None:
        """Show `heading` and `paragraphs`. Text between backticks in a paragraph is bold."""
        parts = [
            Text(escape_control_characters(heading), "bold"),
            *map(emphasize_backticks, paragraphs),
        ]
        self._set_content(Text("\n\n").join(filter(None, parts)))

    def show_spinner(self, label: str) -> None:
        """Show a spinner beside `label`."""
        self._set_content(Spinner("dots", Text(escape_control_characters(label))))

    def show_error(self, error: ChainkitError, *hints: str) -> None:
        """Show the title and message of `error`, followed by `hints`."""
        self.show_message(f"✗ {error.title}", error.message, *hints)

    def _set_content(self, content: Text | Spinner) -> None:
        if content == self._content:  # polling screens set the same content repeatedly
            return
        self._content = content
        self.auto_refresh = 0.125 if isinstance(content, Spinner) else None
        self.refresh()

    def render(self) -> Text:
        if isinstance(self._content, Text):
            return self._content
        frame = self._content.render(self.app.console.get_time())
        assert isinstance(frame, Text)
        return frame


def emphasize_backticks(text: str) -> Text:
    """Return `text` with each backtick-delimited part in bold."""
    parts = escape_control_characters(text).split("`")
    if len(parts) % 2 == 0:  # unbalanced backticks
        return Text("`".join(parts))
    return Text.assemble(*((part, "bold" * (index % 2)) for index, part in enumerate(parts)))
