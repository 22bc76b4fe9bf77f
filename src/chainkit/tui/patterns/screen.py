"""The Patterns screen: which meta-senses extend to which, by metaphor and by metonymy."""

__lazy_modules__ = ["chainkit.tui.widgets.word_pickers"]

from rich.style import Style
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Static

from chainkit.chains.model import MODEL_LABELLED, Label
from chainkit.errors import ChainkitError
from chainkit.lexicon.meta_senses import format_meta_sense, load_meta_sense_table
from chainkit.lexicon.patterns import EDGE_LABELS, Labels, Pattern, PatternIndex
from chainkit.text import format_count, sanitize_line
from chainkit.tui.background import run_in_daemon_thread
from chainkit.tui.keymap import create_binding
from chainkit.tui.patterns.cell import CellPane
from chainkit.tui.patterns.heatmap import Heatmap
from chainkit.tui.widgets.line_list import LineList
from chainkit.tui.widgets.notice import Notice
from chainkit.tui.widgets.page import Page
from chainkit.tui.widgets.source_picker import create_source_picker
from chainkit.tui.widgets.word_pickers import create_word_picker

# The labels that each view counts, and the name of its theme color.
VIEW_COLORS: dict[Labels, str] = {
    EDGE_LABELS: "primary",
    (Label.METAPHOR,): "secondary",
    (Label.METONYMY,): "accent",
}


class PatternsScreen(Page):
    """Shows the heat map of the current source, and the details of the selected cell."""

    PAGE_NAME = "patterns"
    HELP_TEXT = (
        "Each cell counts the edges that lead from a sense in its row's meta-sense to one in its "
        "column's. • marks the current word's patterns.\n\n"
        + ", ".join(
            format_meta_sense(code).replace(" ", "\u00a0") for code in load_meta_sense_table()
        )
    )
    AUTO_FOCUS = "Heatmap"
    DEFAULT_CSS = """
    PatternsScreen #panes { height: 1fr; }
    PatternsScreen Heatmap { width: 1fr; height: 100%; }
    PatternsScreen CellPane { width: 1fr; display: none; }
    PatternsScreen.-cell-open Heatmap { display: none; }
    PatternsScreen.-cell-open CellPane { display: block; }
    PatternsScreen.-wide Heatmap, PatternsScreen.-wide CellPane { display: block; }
    PatternsScreen.-tall #slippages { height: 12; }
    PatternsScreen #caption { height: 2; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    """
    BINDINGS = [
        create_binding(
            "m", "cycle_labels", "patterns.labels", "Count metaphor, metonymy or both", "Label"
        ),
        create_binding(
            "r",
            "reverse_pattern",
            "patterns.reverse",
            "Go to the opposite direction's cell",
            "Reverse",
        ),
        create_binding(
            "w",
            "list_similar_words",
            "patterns.alike",
            "List the words that share a pattern with the current word",
            "Alike",
        ),
        create_binding("slash", "choose_word", "patterns.word", "Choose the current word", "Word"),
        create_binding(
            "s", "choose_source", "patterns.source", "Switch the source of annotations", "Source"
        ),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.heatmap = Heatmap(classes="panel")
        self.cell_pane = CellPane()
        self.panes = Horizontal(self.heatmap, self.cell_pane, id="panes")
        self.caption = Static(id="caption")
        self.caption.auto_links = False
        self.notice = Notice()
        self.patterns: PatternIndex | None = None
        self.labels: Labels = EDGE_LABELS
        self._word: str | None = None
        self._extension_index = -1
        """The index in `_list_word_patterns()` of the pattern that was listed last."""

    def compose_body(self) -> ComposeResult:
        yield self.panes
        yield self.notice
        yield self.caption

    def activate_page(self) -> None:
        self._open_source(self.app.source_name)

    def _open_source(self, source: str) -> None:
        """Count the edges of `source`. There is no cache, as another screen may have changed it."""
        self.app.source_name = source
        self.top_bar.status = f"source: {source}"
        if not (self.patterns and self.patterns.source == source):
            self._show_notice().show_spinner(f"Counting the edges of {source}…")
        self._count_patterns(source)

    @work(exclusive=True)
    async def _count_patterns(self, source: str) -> None:
        def load_patterns() -> PatternIndex:
            meta_senses = self.workspace.meta_senses
            return PatternIndex(self.workspace.open_source(source), meta_senses)

        try:
            patterns = await run_in_daemon_thread(load_patterns)
        except ChainkitError as error:
            self._show_notice().show_error(error)
            return
        if not (counts := patterns.count_edges()):
            hint = f"Press `{self.app.keymap['patterns.source']}` for another source."
            self._show_notice().show_message(f"{source} has no metaphor or metonymy yet", hint)
            return
        previous_pattern = self.heatmap.pattern if self.heatmap.codes else None
        was_displayed, self.patterns = self.patterns is not None, patterns
        self.heatmap.codes = patterns.list_codes()
        most_frequent = min(counts, key=lambda pattern: pattern.origin == pattern.target)
        is_still_present = previous_pattern and all(
            code in self.heatmap.codes for code in previous_pattern
        )
        self.heatmap.select_pattern(
            previous_pattern if previous_pattern and is_still_present else most_frequent
        )
        self.panes.display = self.caption.display = True
        self.notice.display = False
        self.notice.show_message("")
        if not was_displayed:
            self.action_close_cell()
        self._sync_current_word()

    def _show_notice(self) -> Notice:
        """Hide the heat map, and return the notice that replaces it."""
        self.patterns = None
        self.panes.display = self.caption.display = False
        self.notice.display = True
        self.refresh_bindings()
        return self.notice

    def _sync_current_word(self) -> None:
        if self.app.word != self._word:
            self._word, self._extension_index = self.app.word, -1
            if word_patterns := self._list_word_patterns(self.labels):
                self.heatmap.select_pattern(word_patterns[0][0])
        self._update_heatmap()

    def _list_word_patterns(self, labels: Labels = EDGE_LABELS) -> list[tuple[Pattern, Label]]:
        edges = (
            self.patterns.get_word_edges(self._word, labels) if self.patterns and self._word else []
        )
        return list(dict.fromkeys((edge.pattern, edge.label) for edge in edges))

    def _update_heatmap(self) -> None:
        assert self.patterns
        counts = self.heatmap.counts = self.patterns.count_edges(self.labels)
        self.heatmap.marked_patterns = {
            pattern for pattern, _ in self._list_word_patterns(self.labels)
        }
        self.heatmap.color_name = VIEW_COLORS[self.labels]
        self.heatmap.border_title = f"{' and '.join(self.labels)}, from row to column"
        subtitle_parts = [format_count(sum(counts.values()), "edge")]
        subtitle_parts += [MODEL_LABELLED] * self.patterns.model_labelled
        subtitle_parts += [f"{self.patterns.unmapped_edge_count:,} not in WordNet"] * bool(
            self.patterns.unmapped_edge_count
        )
        self.heatmap.border_subtitle = " · ".join(subtitle_parts)
        self.heatmap.refresh_content()
        self.on_heatmap_cursor_moved()
        self.refresh_bindings()

    def on_heatmap_cursor_moved(self) -> None:
        if not self.patterns:
            return
        pattern = self.heatmap.pattern
        self.cell_pane.show_pattern(self.patterns, pattern, self.labels, self._word)
        text = Text.assemble(
            (pattern.full_name, "bold"), f": {self.patterns.format_edge_counts(pattern)}"
        )
        if pattern != pattern.reverse:
            text.append(f" · reverse {self.heatmap.counts.get(pattern.reverse, 0):,}", "dim")
        self.caption.update(text.append("\n").append_text(self._render_word_line()))

    def _render_word_line(self) -> Text:
        assert self.patterns
        if not self._word:
            key = self.app.keymap["patterns.word"]
            return Text(
                f"Press {key} to choose a word and find others with the same patterns.", "dim"
            )
        line = Text.assemble((sanitize_line(self._word), "bold"), " ")
        if not (word_patterns := self._list_word_patterns()):
            return line.append(f"has no edge in {sanitize_line(self.patterns.source)}.", "dim")
        self.app.record_view(self._word, self.patterns.source)
        for index, (pattern, label) in enumerate(word_patterns):
            is_selected = pattern == self.heatmap.pattern and label in self.labels
            link = Style(
                underline=is_selected, meta={"@click": f"screen.list_similar_words({index})"}
            )
            line.append(" •").append(f"{pattern} {label}", link)
        return line

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "choose_source":
            return self.workspace.uses_wordnet
        if action == "list_similar_words":
            return bool(self._list_word_patterns())
        return self.patterns is not None or action not in (
            "cycle_labels",
            "reverse_pattern",
            "choose_word",
            "open_cell",
        )

    def action_open_cell(self) -> None:
        if self.cell_pane.edge_list.items:
            self.add_class("-cell-open")
            self.set_focus(self.cell_pane.edge_list)

    def action_close_cell(self) -> None:
        self.remove_class("-cell-open")
        self.set_focus(self.heatmap)

    def action_cycle_labels(self) -> None:
        views = list(VIEW_COLORS)
        self.labels = views[(views.index(self.labels) + 1) % len(views)]
        self._update_heatmap()

    def action_reverse_pattern(self) -> None:
        self.heatmap.select_pattern(self.heatmap.pattern.reverse)
        self.on_heatmap_cursor_moved()

    def action_list_similar_words(self, index: int | None = None) -> None:
        word_patterns = self._list_word_patterns()
        self._extension_index = (self._extension_index + 1 if index is None else index) % len(
            word_patterns
        )
        pattern, label = word_patterns[self._extension_index]
        self.labels = (label,)
        self.heatmap.select_pattern(pattern)
        self._update_heatmap()
        self.action_open_cell()

    def action_choose_word(self) -> None:
        def select_word(form: str) -> None:
            if self.patterns:
                self.app.word, self._word = form, None
                self._sync_current_word()
                if self._list_word_patterns():
                    self.action_list_similar_words()

        self.app.show_dialog(create_word_picker(self.workspace), select_word)

    def action_choose_source(self) -> None:
        self.app.show_dialog(
            create_source_picker(self.workspace.list_source_names(), self.app.source_name),
            self._open_source,
        )

    def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        if event.is_opened and (edge := self.cell_pane.edge_list.current_item):
            self._word, self._extension_index = (
                edge.word.form,
                -1,
            )  # keeps this cell selected on return
            self.app.switch_page("browse", edge.word.form)
