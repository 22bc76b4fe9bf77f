"""The panes that show one word: gold beside the prediction, the n-best list and the heat map."""

from rich.text import Text
from textual.app import ComposeResult
from textual.color import Color
from textual.containers import Horizontal, Vertical
from textual.geometry import Region
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Static

from chainkit.chains.model import MODEL_LABELLED, Word
from chainkit.chains.parses import Forest, Parse
from chainkit.chains.strip import strip
from chainkit.drawing.diagram import MIN_WIDTH_FOR_GLOSSES
from chainkit.drawing.styled_text import Line, truncate_line
from chainkit.evaluation.parser_metrics import evaluate_parse
from chainkit.evaluation.scores import score_parse
from chainkit.sources.names import MODEL
from chainkit.text import sanitize_line
from chainkit.tui.parser.views import (
    GOLD_MARK,
    mark_differences,
    render_alternative,
    render_heatmap,
)
from chainkit.tui.widgets.chain_view import ChainView
from chainkit.tui.widgets.line_list import LineList
from chainkit.tui.widgets.notice import Notice
from chainkit.tui.widgets.scroll import RemappableScroll
from chainkit.tui.widgets.theme_styles import get_role_styles, get_shade_range

_FRAME_WIDTH = 3
"""The combined width of a pane's border and scrollbar."""


class ChainPane(Vertical):
    """Shows a word's chains, or `notice` if there is no word."""

    DEFAULT_CSS = """
    ChainPane { width: 1fr; }
    ChainPane ChainView { height: 1fr; }
    """

    def __init__(self) -> None:
        self.chain_view = ChainView()
        self.chain_view.detail = "glosses"
        self.notice = Notice(classes="hint")
        super().__init__(self.chain_view, self.notice, classes="panel")

    def show_word(self, word: Word | None, selected_id: str | None, reference: Word | None) -> None:
        """Show `word` with the sense `selected_id` selected, marking differences from
        `reference`."""
        self.chain_view.display, self.notice.display = word is not None, word is None
        if word is not None:
            self.notice.show_message("")
        marks = mark_differences(word, reference) if word and reference else None
        self.chain_view.show_word(word, selected_id, marks=marks)


class HeatmapPane(RemappableScroll):
    """Holds the edge probabilities, whose cell width depends on this pane's width."""

    class Resized(Message):
        """The pane's size changed, which also happens when a sibling pane gains the focus."""

    def on_resize(self) -> None:
        self.post_message(self.Resized())


class WordPanes(Vertical):
    """Lays out the panes for one word, with `word_list` at the bottom left."""

    DEFAULT_CSS = """
    WordPanes #readings { height: 4fr; }
    WordPanes #definition { height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    WordPanes #details { height: 3fr; max-height: 16; }
    WordPanes LineList { width: 1fr; }
    WordPanes #heat-map { width: 2fr; overflow-x: auto; scrollbar-size-horizontal: 1; }
    WordPanes #heat-map Static { width: auto; }
    """

    def __init__(self, word_list: Widget) -> None:
        super().__init__()
        self.word_list = word_list
        self.gold_pane, self.prediction_pane = ChainPane(), ChainPane()
        self.definition = Static(id="definition")
        self.alternatives = LineList(None, self._render_alternative, id="alternatives")
        self.heatmap = Static()
        self.heatmap_pane = HeatmapPane(self.heatmap, id="heat-map", classes="panel")
        self.gold: Word | None = None
        self.parse: Parse | None = None
        self.selected_id: str | None = None
        self._gold_forest: Forest | None = None
        self._is_view_toggled = False

    def compose(self) -> ComposeResult:
        yield Horizontal(self.gold_pane, self.prediction_pane, id="readings")
        yield self.definition
        yield Horizontal(self.word_list, self.alternatives, self.heatmap_pane, id="details")

    def on_mount(self) -> None:
        self.alternatives.border_title = "n-best"
        self.heatmap_pane.border_title = "edge probabilities, %"
        self.app.theme_changed_signal.subscribe(self, lambda _: self._draw_heatmap())

    def set_parser_name(self, name: str) -> None:
        """Show the parser source `name` in the prediction pane's title."""
        title = f"{MODEL_LABELLED} · {name}{' (shipped)' if name == MODEL else ''}"
        self.prediction_pane.border_title = Text(sanitize_line(title))

    def show_word(self, readings: tuple[Word, ...], parse: Parse | None) -> None:
        """Show `parse` beside the closest of the gold `readings`, stripped as for scoring."""
        previous_word = self.word
        outcome = evaluate_parse(readings, parse) if parse else None
        gold = outcome.gold if outcome else next(iter(readings), None)
        self.gold, self.parse = gold and strip(gold), parse
        self._gold_forest = outcome.gold_forest if outcome else None
        notes = [
            "senses differ from the parser's" if gold and parse and not outcome else "",
            MODEL_LABELLED if gold and gold.model_labelled else "",
            f"nearest of {len(readings)}" if outcome and len(readings) > 1 else "",
            "stripped" if gold and any(s.split or s.virtual for s in gold.senses) else "",
        ]
        self.gold_pane.border_subtitle = " · ".join(filter(None, notes))
        self.heatmap_pane.border_subtitle = f"{GOLD_MARK} gold" if outcome else ""
        word = self.word
        if not (
            word
            and previous_word
            and word.form == previous_word.form
            and word.find_sense(self.selected_id)
        ):
            self.selected_id = word.senses[0].id if word else None
            self.heatmap_pane.scroll_home(animate=False)
        self.alternatives.show_items(range(len(parse.forests) if parse else 0))
        self._draw_readings()
        self._draw_heatmap()

    @property
    def word(self) -> Word | None:
        return self.parse.word if self.parse else self.gold

    def select_sense(self, sense_id: str) -> None:
        """Select `sense_id` in every pane, and scroll its heat map row into view."""
        self.selected_id = sense_id
        self._draw_readings()
        self._draw_heatmap()
        if self.parse and (sense := self.parse.word.find_sense(sense_id)):
            index = self.parse.word.senses.index(sense)
            row = Region(0, index + 2, 1, 1) if index else Region(0, 0, 1, 3)
            self.heatmap_pane.scroll_to_region(row, animate=False, x_axis=False)

    def move_selection(self, step: int) -> None:
        """Move the selection by `step` senses, wrapping around."""
        if word := self.word:
            ids = [sense.id for sense in word.senses]
            index = ids.index(self.selected_id) if self.selected_id in ids else 0
            self.select_sense(ids[(index + step) % len(ids)])

    def on_chain_view_selected(self, event: ChainView.Selected) -> None:
        self.select_sense(event.sense_id)

    def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        if event.line_list is self.alternatives:
            self._draw_readings()

    def toggle_view(self) -> None:
        """Switch both chain panes between the diagram and the outline."""
        self._is_view_toggled = not self._is_view_toggled
        self._update_view_mode()

    def on_resize(self) -> None:
        self._update_view_mode()

    def on_heatmap_pane_resized(self) -> None:
        self._draw_heatmap()

    def _update_view_mode(self) -> None:
        """Default to the outline when the diagram's boxes would be too narrow for glosses."""
        is_narrow = self.size.width // 2 - _FRAME_WIDTH < MIN_WIDTH_FOR_GLOSSES
        for pane in (self.gold_pane, self.prediction_pane):
            pane.chain_view.as_outline = is_narrow != self._is_view_toggled

    def _render_alternative(self, rank: int, width: int) -> Line:
        assert self.parse
        return truncate_line(render_alternative(self.parse, rank, self._gold_forest), width)

    def _draw_readings(self) -> None:
        rank = self.alternatives.cursor
        prediction = self.parse.build_reading(self.parse.forests[rank]) if self.parse else None
        comparable = self._gold_forest is not None
        self.gold_pane.show_word(self.gold, self.selected_id, prediction if comparable else None)
        self.prediction_pane.show_word(
            prediction, self.selected_id, self.gold if comparable else None
        )
        subtitle_parts = [f"no. {rank + 1}"] if rank else []
        if comparable and self.gold and prediction:
            sense_count, *correct_counts = score_parse(self.gold, prediction)
            subtitle_parts.append(
                "LOS {} UUAS {} ULAS {} of {}".format(*correct_counts, sense_count)
            )
        self.prediction_pane.border_subtitle = " · ".join(subtitle_parts)
        sense = self.word and self.word.find_sense(self.selected_id)
        self.definition.update(
            Text.assemble((sanitize_line(sense.id), "bold"), " ", sanitize_line(sense.definition))
            if sense
            else ""
        )

    def _draw_heatmap(self) -> None:
        if self.parse is None:
            self.heatmap.update("")
            return
        color = Color.parse(get_role_styles(self.app)["prototype"])
        shades = get_shade_range(self.app, self.heatmap_pane.background_colors[1], color)
        width = self.heatmap_pane.size.width - 1
        self.heatmap.update(
            render_heatmap(self.parse, self._gold_forest, self.selected_id, width, shades)
        )
