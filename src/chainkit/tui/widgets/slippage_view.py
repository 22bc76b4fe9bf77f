"""The features of one sense: for a metaphor, those that it keeps, loses and modifies."""

from rich.text import Text
from textual.geometry import Size
from textual.widget import Widget

from chainkit.chains.model import Label, Word
from chainkit.drawing.slippage import render_slippage
from chainkit.drawing.styled_text import Line, Span, render_rich_text, wrap_line
from chainkit.tui.widgets.theme_styles import get_role_styles


class SlippageView(Widget):
    """Renders the features of one sense, with automatic height."""

    DEFAULT_CSS = """
    SlippageView { height: auto; }
    """

    word: Word | None = None
    sense_id: str | None = None

    def show_sense(self, word: Word | None, sense_id: str | None) -> None:
        """Display the features of sense `sense_id` in `word`, or nothing if either is None."""
        self.word, self.sense_id = word, sense_id
        self.refresh(layout=True)

    def build_lines(self, width: int) -> list[Line]:
        """Return the content wrapped to `width` cells."""
        if self.word is None or (sense := self.word.find_sense(self.sense_id)) is None:
            return []
        empty_message = (
            "No slippage is recorded." if sense.label is Label.METAPHOR else "No features."
        )
        return render_slippage(self.word, sense, width) or wrap_line(
            [Span(empty_message, "muted")], width
        )

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.build_lines(width))

    def render(self) -> Text:
        return render_rich_text(self.build_lines(self.size.width), get_role_styles(self.app))
