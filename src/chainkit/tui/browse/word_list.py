"""The search field and the result list, which renders only its visible rows."""

__lazy_modules__ = ["chainkit.lexicon.search"]


from textual.geometry import Size
from textual.reactive import var
from textual.widgets import Input

from chainkit.drawing.styled_text import Line, Span
from chainkit.lexicon.search import SearchHit
from chainkit.text import sanitize_line
from chainkit.tui.keymap import create_binding, create_movement_bindings
from chainkit.tui.widgets.line_list import LineList
from chainkit.tui.widgets.rows import fit_to_width

# Labels for the match reasons that are not evident from the word's form.
_MATCH_REASON_LABELS = {"spelling": "≈", "feature": "feat", "definition": "def"}


class SearchField(Input):
    """The query input. Its bindings navigate the result list."""

    virtual_size = var(Size(0, 0))  # avoids a screen layout on each keystroke
    KEYS_HEADING = "In the search field"
    BINDINGS = [
        *create_movement_bindings(
            "Previous or next word",
            ("up", "screen.move_word_cursor(-1)", "browse.search.up"),
            ("down", "screen.move_word_cursor(1)", "browse.search.down"),
            footer_label="Words",
        ),
        *create_movement_bindings(
            "A page of words up or down",
            ("pageup", "screen.move_word_page(-1)", "browse.search.page-up"),
            ("pagedown", "screen.move_word_page(1)", "browse.search.page-down"),
        ),
        create_binding(
            "enter",
            "screen.focus_senses",
            "browse.search.enter",
            "Move to the word's senses, where the letter keys work",
            "Senses",
        ),
        create_binding(
            "ctrl+n",
            "screen.annotate_word",
            "browse.search.annotate",
            "Annotate this word",
            "Annotate",
        ),
        create_binding(
            "ctrl+f", "screen.show_filters", "browse.filters", "Filter the words", "Filters"
        ),
        create_binding("escape", "screen.clear_query", "browse.search.clear", "Clear the search"),
    ]


class WordList(LineList["SearchHit"], can_focus=False):
    """The search hits, each with its sense count and whether it is annotated."""

    def __init__(self) -> None:
        super().__init__(None, _render_hit, id="word-list")
        self.remove_class("panel")  # the sidebar's CSS draws the border


def _render_hit(hit: SearchHit, width: int) -> Line:
    details = f"{hit.sense_count}{'•' if hit.annotated else ' '}"
    if hit.reason in _MATCH_REASON_LABELS:
        details = f"{_MATCH_REASON_LABELS[hit.reason]} {details}"
    return [
        *fit_to_width([Span(sanitize_line(hit.form))], width - len(details)),
        Span(details, "muted"),
    ]
