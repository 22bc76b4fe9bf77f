"""The Browse screen: search the lexicon, and view each word's chains in any source."""

__lazy_modules__ = [
    "chainkit.lexicon.search",
    "chainkit.tui.browse.figure_export",
    "chainkit.tui.browse.filters",
    "chainkit.tui.widgets.source_picker",
    "chainkit.tui.widgets.word_pickers",
]

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.widgets import Static

from chainkit.drawing.styled_text import Span
from chainkit.errors import ChainkitError
from chainkit.lexicon.search import SearchFilters, SearchIndex, SearchResults
from chainkit.sources.names import PUBLISHED, SAMPLE
from chainkit.text import format_count, sanitize_line
from chainkit.tui.background import run_in_daemon_thread
from chainkit.tui.browse import loading
from chainkit.tui.browse.figure_export import show_export_dialog
from chainkit.tui.browse.filters import FilterDialog, format_filters
from chainkit.tui.browse.sense_panel import SensePanel
from chainkit.tui.browse.word_list import SearchField, WordList
from chainkit.tui.browse.word_pane import BlankContainer, WordPane
from chainkit.tui.keymap import create_binding
from chainkit.tui.widgets.page import Page
from chainkit.tui.widgets.source_picker import create_source_picker
from chainkit.tui.widgets.word_pickers import create_gloss_word_picker

EXAMPLE_WORDS = ("march", "neck", "train", "crane", "twin", "birth", "web")


class BrowseScreen(Page):
    """A search field and result list, beside a pane with the selected word."""

    PAGE_NAME = "browse"
    BLANK = True
    HELP_TEXT = (
        "Type a word, a plural, a misspelling, or part of a definition or feature. In the list, "
        "the number counts senses and • means that the source has the word.\n"
        "Metaphor runs down and metonymy across. A prototype has a heavy border. "
        "In small boxes, » is a conduit and ? an unknown sense. "
        "Click a word in a definition to go to it."
    )
    DEFAULT_CSS = """
    BrowseScreen { background: $background; }
    BrowseScreen #sidebar { width: 22; }
    BrowseScreen.-wide #sidebar { width: 30; }
    /* One border split over three widgets, so that a new hit count repaints only the list. */
    BrowseScreen #sidebar > * { background: $background; border: round $border-blurred; }
    BrowseScreen #sidebar:focus-within > * { border: round $primary; }
    BrowseScreen #sidebar #search-field {
        height: 2; padding: 0 1; border-bottom: none; background-tint: transparent;
        text-style: bold; border-title-style: bold; border-title-color: $foreground;
    }
    BrowseScreen #sidebar #filter-summary {
        color: $warning; padding: 0 1; display: none; border-top: none; border-bottom: none;
    }
    BrowseScreen #sidebar #word-list {
        height: 1fr; border-top: none; border-subtitle-color: $text-muted;
    }
    /* Always shown, because toggling a scrollbar triggers a layout of the whole screen. */
    BrowseScreen LinesView { overflow-y: scroll; }
    BrowseScreen #notice { height: 1; padding: 0 1; color: $text-muted; display: none; }
    BrowseScreen #panes { layout: horizontal; }
    """
    # Declared on the screen, so that the command palette also lists them in the search field.
    BINDINGS = [
        create_binding(
            "b,backspace",
            "open_previous_word",
            "browse.back",
            "Go back to the previous word",
            "Back",
        ),
        create_binding(
            "s", "switch_source", "browse.source", "Switch the source of annotations", "Source"
        ),
        create_binding(
            "e", "export_figure", "browse.export", "Export a figure of this word", "Export"
        ),
        create_binding(
            "g", "open_gloss_word", "browse.go-to", "Go to a word in this definition", "Go to"
        ),
        create_binding(
            "o",
            "toggle_outline",
            "browse.outline",
            "Switch between the diagram and the outline",
            "Outline",
        ),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.field = SearchField(placeholder="Type a word", id="search-field")
        self.field.border_title = "Search"
        self.filter_line = Static(id="filter-summary")
        self.word_list = WordList()
        self.word_pane = WordPane()
        self.notice = Static(id="notice")
        self.search: SearchIndex | None = None
        self.filters: SearchFilters | None = None
        self.navigation_history: list[tuple[str, str]] = []
        """The (form, sense id) pairs that the user visited, oldest first."""
        self._source_name = ""
        self._is_fetching = False
        self._is_using_sample_fallback = False
        self.needs_activation = False  # the first activation follows the first paint
        self._query = ""
        """The query whose results the list shows, or will show once the source has loaded."""
        self._pinned_selection: tuple[str, str | None] | None = None
        """The form and sense id that stay selected when the results are rebuilt."""

    def compose_body(self) -> ComposeResult:
        yield BlankContainer(
            BlankContainer(self.field, self.filter_line, self.word_list, id="sidebar"),
            self.word_pane,
            id="panes",
        )
        yield self.notice

    def on_mount(self) -> None:
        self.word_pane.chain_view.as_outline = self.app.settings.outline
        self._show_empty_state()
        # A watcher runs before Input.Changed, so a character and its hits render in one frame.
        self.watch(self.field, "value", self._handle_query_change, init=False)
        self.call_after_refresh(self._start_loading)

    def _start_loading(self) -> None:
        if self.workspace.uses_wordnet:
            self._is_fetching = True
            sources = self.app.source_name, self.workspace.get_default_source()
            self._is_using_sample_fallback = sources == (SAMPLE, SAMPLE)
            self._fetch_published()
        self.activate_page()

    def activate_page(self) -> None:
        """Reload the app's source and word, which another screen may have changed."""
        self._open_source(self.app.source_name)
        if self.app.word and self.app.word != self._current_form:
            self.visit_word(self.app.word)

    # Sources

    @property
    def is_ready(self) -> bool:
        """Whether a word can be looked up without blocking."""
        if self.search is None:
            return False
        return not (self._is_fetching and self.workspace.get_default_source() == PUBLISHED)

    def _open_source(self, source: str) -> None:
        previous_search, self.search, self._source_name = self.search, None, source
        self.app.source_name = source
        self.top_bar.status = f"opening {source}…"
        if not (self._is_fetching and source == PUBLISHED):  # opened after the download
            self._load_source(source, previous_search)

    @work(exclusive=True, group="load")
    async def _load_source(self, source: str, previous_search: SearchIndex | None) -> None:
        try:
            search = await run_in_daemon_thread(
                lambda: loading.load_search(self.workspace, source, previous_search)
            )
        except ChainkitError as error:
            self.app.show_error(error)
            if source != (default := self.workspace.get_default_source()):
                self._open_source(default)
                return
            search = SearchIndex(self.workspace.lexicon)
        if source == self._source_name:
            self.search, self.top_bar.status = search, f"source: {source}"
            self._update_results()

    @work(group="fetch")
    async def _fetch_published(self) -> None:
        def report_progress(text: str) -> None:
            self.call_later(self._set_notice, text)

        hint = await run_in_daemon_thread(
            lambda: loading.fetch_published(self.workspace, report_progress)
        )
        self._is_fetching = False
        self.call_later(self._set_notice, hint)  # after any progress that is still queued
        if self._source_name == PUBLISHED or (self._is_using_sample_fallback and not hint):
            self._open_source(PUBLISHED)
        else:
            self._update_results()

    def _set_notice(self, text: str | None) -> None:
        self.notice.display = bool(text)
        self.notice.update(Text(sanitize_line(text or ""), no_wrap=True, overflow="ellipsis"))

    def action_switch_source(self) -> None:
        def switch_source(name: str) -> None:
            self._is_using_sample_fallback = False
            self._open_source(name)

        self.app.show_dialog(
            create_source_picker(self.workspace.list_source_names(), self._source_name),
            switch_source,
        )

    # Search results

    @property
    def _current_form(self) -> str | None:
        return self.word_pane.word.form if self.word_pane.word else None

    def _handle_query_change(self) -> None:
        if self.field.value != self._query:
            self._query, self._pinned_selection = self.field.value, None
            self._update_results()

    def _update_results(self) -> None:
        """Show the hits for the query, and select the pinned word or else the best hit."""
        if not self.is_ready:
            return
        with self.app.report_errors():
            hits = self._find_hits()
            if self._pinned_selection:
                form, sense_id = self._pinned_selection
                self.word_list.show_items(hits, hits.find_position(form))
                self._show_word(form, sense_id)
            elif hits and (self.field.value.strip() or self.filters):
                self.word_list.show_items(hits, 0)
                self._show_word(hits[0].form)
            else:
                self.word_list.show_items(hits, None)
                self._show_empty_state()

    def _find_hits(self) -> SearchResults:
        assert self.search is not None
        if self.field.value.strip() or self.filters:
            hits = self.search.find_words(self.field.value, self.filters or SearchFilters())
        elif hits := self.search.find_words("", SearchFilters(annotated=True)):
            self.word_list.border_subtitle = f"{len(hits):,} annotated"
            return hits
        else:
            hits = self.search.find_words("")
        self.word_list.border_subtitle = format_count(len(hits), "word")
        return hits

    def action_move_word_cursor(self, offset: int) -> None:
        self.word_list.set_cursor(self.word_list.cursor + offset)
        self._show_current_hit()

    def action_move_word_page(self, page_count: int) -> None:
        self.action_move_word_cursor(page_count * self.word_list.size.height)

    def on_line_list_chosen(self) -> None:
        """Show the clicked word. Unlike an arrow key, a click adds it to the history."""
        self._show_current_hit()
        self._push_history()

    def _show_current_hit(self) -> None:
        if self.is_ready and (hit := self.word_list.current_item):
            with self.app.report_errors():
                self._show_word(hit.form)

    def action_show_filters(self) -> None:
        def apply_filters(filters: SearchFilters) -> int:
            self.filters = None if filters == SearchFilters() else filters
            self.filter_line.display = self.filters is not None
            self.filter_line.update(format_filters(filters))
            self._pinned_selection = None
            self._update_results()
            return len(self.word_list.items)

        self.app.push_screen(FilterDialog(self.filters or SearchFilters(), apply_filters))

    def action_clear_query(self) -> None:
        self.field.value = ""

    def action_focus_search(self) -> None:
        self._push_history()
        self.set_focus(self.field)

    def action_focus_senses(self) -> None:
        if self.word_pane.word is None and not self.field.value:
            self.action_move_word_cursor(1)
        if self.word_pane.word is not None or not self.is_ready:
            self.set_focus(self.word_pane)

    # Selected word

    def _show_word(self, form: str, sense_id: str | None = None) -> None:
        if (lookup := self.workspace.look_up_word(form, self._source_name)) is None:
            # An inexact form from the command line: fall back to the best hit.
            self._pinned_selection = None
            if self.word_list.items and self.word_list.items[0].form != form:
                self.word_list.set_cursor(0)
                self._show_current_hit()
            else:
                self._show_empty_state()
            return
        self.word_pane.show_word(lookup, self._source_name, sense_id)
        self.app.word = form = lookup.readings[0].form
        self._pinned_selection = form, None
        if lookup.source:
            self.app.record_view(form, lookup.source)

    def _show_empty_state(self) -> None:
        if self.field.value.strip() or self.filters:
            hint = "Try fewer letters" + (", or fewer filters." if self.filters else ".")
            self.word_pane.show_message("No word matches", [Span(hint)])
            return
        key = self.app.keymap["browse.search.down"]
        lines = [
            [Span(f"Type a word to see how its senses chain, or press {key} to scroll the list.")]
        ]
        if self.workspace.uses_wordnet:
            words = (
                span for word in EXAMPLE_WORDS for span in (Span("  "), Span(word, "new bold"))
            )
            lines += [[], [Span("Try", "muted"), *words]]
        self.word_pane.show_message("Welcome to chainkit", *lines)

    def visit_word(self, form: str, sense_id: str | None = None) -> None:
        """Search for `form` and display it, with `sense_id` selected if given."""
        self._push_history()
        self._pinned_selection = form, sense_id
        self._query = self.field.value = sanitize_line(form)
        self.set_focus(self.word_pane)
        self._update_results()

    def _push_history(self) -> None:
        if self.word_pane.word and self.word_pane.sense:
            if self.navigation_history and self.navigation_history[-1][0] == self._current_form:
                self.navigation_history.pop()
            self.navigation_history.append((self.word_pane.word.form, self.word_pane.sense.id))

    def action_open_previous_word(self) -> None:
        previous_entries = [
            entry for entry in self.navigation_history if entry[0] != self._current_form
        ]
        while self.navigation_history[-1] != previous_entries[-1]:
            self.navigation_history.pop()
        history = self.navigation_history[:-1]
        self.visit_word(*previous_entries[-1])
        self.navigation_history = history
        self.refresh_bindings()

    def action_open_gloss_word(self) -> None:
        assert self.word_pane.sense
        self.app.show_dialog(
            create_gloss_word_picker(self.workspace, self.word_pane.sense.definition),
            self.visit_word,
        )

    def on_sense_panel_word_clicked(self, event: SensePanel.WordClicked) -> None:
        lexicon = self.workspace.lexicon
        if form := lexicon.resolve_form(event.text):
            self.visit_word(form)
        else:
            self.app.show_notification(f"{lexicon.name} has no noun “{event.text}”.")

    def action_annotate_word(self) -> None:
        self.app.switch_page("annotate", self._current_form)

    def action_toggle_outline(self) -> None:
        self.word_pane.chain_view.as_outline = not self.word_pane.chain_view.as_outline
        self.app.save_settings(outline=self.word_pane.chain_view.as_outline)

    def action_export_figure(self) -> None:
        assert self.word_pane.word
        show_export_dialog(self.app, self.word_pane.word)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "open_previous_word":
            return any(form != self._current_form for form, _ in self.navigation_history)
        return self.word_pane.word is not None or action not in (
            "open_gloss_word",
            "annotate_word",
            "export_figure",
        )
