"""The pane with one word's chains, above the selected sense's definition and slippage."""

__lazy_modules__ = [
    "chainkit.drawing.outline",
    "chainkit.tui.base",
    "chainkit.tui.widgets.dialogs",
    "chainkit.tui.widgets.theme_styles",
    "chainkit.workspace",
]


from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.geometry import Region

from chainkit.chains.label_names import PAPER_NAMES
from chainkit.chains.model import Label, Sense, Word
from chainkit.drawing import captions
from chainkit.drawing.outline import render_outline
from chainkit.drawing.styled_text import Line, render_rich_text
from chainkit.lexicon.meta_senses import format_meta_sense
from chainkit.text import sanitize_line
from chainkit.tui.base import BaseApp
from chainkit.tui.browse.sense_panel import SensePanel
from chainkit.tui.keymap import create_binding, create_movement_bindings
from chainkit.tui.widgets.chain_view import ChainView
from chainkit.tui.widgets.dialogs import TextDialog
from chainkit.tui.widgets.theme_styles import get_role_styles
from chainkit.workspace import LookupResult


def _build_legend_word(*senses: tuple[Label, str | None, str]) -> Word:
    return Word(
        form="",
        senses=tuple(
            Sense(id=str(number), label=label, parent=parent, definition=definition)
            for number, (label, parent, definition) in enumerate(senses, start=1)
        ),
    )


LEGEND = _build_legend_word(
    (Label.PROTOTYPE, None, "Every chain starts at a word's core sense."),
    (Label.METONYMY, "1", "A sense that comes by association runs across."),
    (Label.METAPHOR, "1", "A sense that comes by resemblance runs down."),
)


class BlankContainer(Vertical):
    """A container that its children cover. BLANK skips its rendering on each keystroke."""

    BLANK = True


class WordPane(BlankContainer, can_focus=True, can_focus_children=False):
    """Displays one reading of a word, and moves the selection between its senses."""

    app: BaseApp
    DEFAULT_CSS = """
    WordPane > LinesView {
        border: round $border-blurred; border-title-color: $foreground; border-title-style: bold;
        border-subtitle-color: $text-muted; background: $background; padding-left: 1;
    }
    WordPane:focus > LinesView { border: round $primary; }
    WordPane > ChainView { height: 1fr; }
    WordPane > SensePanel { height: 28%; min-height: 8; max-height: 12; }
    """
    KEYS_HEADING = "In the word pane"
    BINDINGS = [
        create_binding(
            "slash,escape",
            "screen.focus_search",
            "browse.search",
            "Search for another word",
            "Search",
        ),
        *create_movement_bindings(
            "Select the sense in that direction",
            ("up", "move_selection(0, -1)", "browse.move-up"),
            ("down", "move_selection(0, 1)", "browse.move"),
            ("left", "move_selection(-1, 0)", "browse.move-left"),
            ("right", "move_selection(1, 0)", "browse.move-right"),
        ),
        *create_movement_bindings(
            "Next or previous sense, chain by chain",
            ("j,space", "cycle_sense(1)", "browse.next-sense"),
            ("k", "cycle_sense(-1)", "browse.previous-sense"),
        ),
        *create_movement_bindings(
            "Next or previous word",
            ("n,pagedown", "screen.move_word_cursor(1)", "browse.next-word"),
            ("p,pageup", "screen.move_word_cursor(-1)", "browse.previous-word"),
        ),
        create_binding(
            "r",
            "show_next_reading",
            "browse.reading",
            "Show the source's next reading",
            "Reading",
        ),
        create_binding(
            "a", "screen.annotate_word", "browse.annotate", "Annotate this word", "Annotate"
        ),
        create_binding(
            "enter",
            "show_full_word",
            "browse.read-all",
            "Show every definition and slippage",
            "Read all",
        ),
        create_binding("f,ctrl+f", "screen.show_filters", "browse.filter", "Filter the words"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.chain_view = ChainView()
        self.sense_panel = SensePanel()
        self.lookup: LookupResult | None = None
        self.requested_source = ""
        self.reading_index = 0
        self.sense: Sense | None = None

    def compose(self) -> ComposeResult:
        yield self.chain_view
        yield self.sense_panel

    @property
    def word(self) -> Word | None:
        return self.lookup.readings[self.reading_index] if self.lookup else None

    def show_message(self, title: str, *paragraphs: Line) -> None:
        """Show the diagram legend instead of a word, above `title` and `paragraphs`."""
        if self.chain_view.word is not LEGEND:
            self.lookup = self.sense = None
            self.chain_view.show_word(LEGEND)
            self.chain_view.border_title, self.chain_view.border_subtitle = "How senses chain", ""
            self.refresh_bindings()
        self.sense_panel.border_title, self.sense_panel.border_subtitle = (
            Text(sanitize_line(title)),
            "",
        )
        self.sense_panel.show_content(paragraphs, None)

    def show_word(
        self, lookup: LookupResult, requested_source: str, sense_id: str | None = None
    ) -> None:
        """Display the first reading in `lookup`, with `sense_id` selected if given.

        The subtitle says so if the reading is not from `requested_source`.
        """
        if (lookup, requested_source) == (self.lookup, self.requested_source) and sense_id is None:
            return  # most keystrokes do not change the best hit
        if self.has_focus or self.lookup is None:
            self.refresh_bindings()
        if self.word and self.sense and self.word.form == lookup.readings[0].form:
            sense_id = sense_id or self.sense.id
        self.lookup, self.requested_source, self.reading_index = lookup, requested_source, 0
        self._show_reading(sense_id)

    def _show_reading(self, sense_id: str | None) -> None:
        word = self.word
        assert self.lookup and word
        source, readings = self.lookup
        subtitle_parts = [captions.format_source(source)]
        if source not in (None, self.requested_source):
            subtitle_parts.insert(0, f"not in {self.requested_source}")
        if len(readings) > 1:
            subtitle_parts.append(f"reading {self.reading_index + 1} of {len(readings)}")
            subtitle_parts += [word.annotator] if word.annotator else []
        self.chain_view.border_title = Text(
            sanitize_line(" · ".join([word.form, *captions.summarize_word(word)]))
        )
        self.chain_view.border_subtitle = Text(sanitize_line(" · ".join(subtitle_parts)))
        # Default to the first sense with a slippage, which is more informative than sense 1.
        senses = [sense for _, sense in word.walk()]
        self.select_sense(
            word.find_sense(sense_id) or next((s for s in senses if s.judgements), senses[0])
        )

    def select_sense(self, sense: Sense) -> None:
        """Highlight `sense` in the diagram, and show it in the sense panel."""
        word = self.word
        assert word
        self.sense = sense
        self.chain_view.show_word(word, sense.id)
        title = f"{sense.id} {captions.format_label(sense, PAPER_NAMES.get_name(sense.label))}"
        title += f" of {sense.parent}" if sense.parent else ""
        self.sense_panel.border_title = Text(
            sanitize_line(" · ".join(filter(None, [title, sense.key])))
        )
        self.sense_panel.border_subtitle = self._format_meta_senses(word.parent(sense), sense)
        self.sense_panel.show_content([captions.render_definition(sense)], (word, sense))

    def _format_meta_senses(self, parent: Sense | None, sense: Sense) -> str:
        """Return the meta-sense of `sense`, preceded by that of `parent` if it differs."""
        workspace = self.app.workspace
        if not workspace.uses_wordnet:
            return ""
        codes = [
            workspace.meta_senses.get_key_code(s.key or "") if s else None for s in (parent, sense)
        ]
        return (
            " → ".join(map(format_meta_sense, filter(None, dict.fromkeys(codes))))
            if codes[1]
            else ""
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "show_next_reading":
            return self.lookup is not None and len(self.lookup.readings) > 1
        return self.lookup is not None or action not in (
            "move_selection",
            "cycle_sense",
            "show_full_word",
        )

    def on_chain_view_selected(self, event: ChainView.Selected) -> None:
        if self.word and (sense := self.word.find_sense(event.sense_id)):
            self.select_sense(sense)

    def action_move_selection(self, dx: int, dy: int) -> None:
        regions = self.chain_view.get_sense_regions()
        if not (self.word and self.sense and (current_region := regions.get(self.sense.id))):
            return

        def compute_distance(target_region: Region) -> int:
            lateral_distance = (
                abs(target_region.y - current_region.y) * 6
                if dx
                else abs(target_region.x - current_region.x)
            )
            return (
                abs(target_region.x - current_region.x) * abs(dx)
                + abs(target_region.y - current_region.y) * 2 * abs(dy)
                + lateral_distance
            )

        def is_in_direction(target_region: Region) -> bool:
            gaps = (target_region.x - current_region.right, current_region.x - target_region.right)
            return gaps[dx < 0] >= 0 if dx else (target_region.y - current_region.y) * dy > 0

        if distances := {
            sense_id: compute_distance(region)
            for sense_id, region in regions.items()
            if is_in_direction(region)
        }:
            self.select_sense(self.word.sense(min(distances, key=distances.__getitem__)))

    def action_cycle_sense(self, offset: int) -> None:
        assert self.word and self.sense
        senses = [sense for _, sense in self.word.walk()]
        self.select_sense(senses[(senses.index(self.sense) + offset) % len(senses)])

    def action_show_next_reading(self) -> None:
        assert self.lookup and self.sense
        self.reading_index = (self.reading_index + 1) % len(self.lookup.readings)
        self._show_reading(self.sense.id)

    def action_show_full_word(self) -> None:
        word = self.word
        assert word
        lines = render_outline(word, min(76, self.app.size.width) - 5, detail="slippages")
        title = " · ".join([word.form, *captions.summarize_word(word)])
        self.app.push_screen(TextDialog(title, render_rich_text(lines, get_role_styles(self.app))))
