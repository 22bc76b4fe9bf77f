"""The Parser screen: a parser's prediction for the current word, and its errors."""

import asyncio
from functools import partial

import textual.worker
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.widgets import Static

from chainkit.chains.model import MODEL_LABELLED
from chainkit.chains.parses import Parse
from chainkit.errors import ChainkitError
from chainkit.evaluation.parser_metrics import METRICS
from chainkit.evaluation.scores import sum_scores
from chainkit.sources.names import MODEL, PUBLISHED
from chainkit.tasks.parser.config import KIND
from chainkit.text import format_count, sanitize_line
from chainkit.tui.background import run_in_daemon_thread
from chainkit.tui.keymap import create_binding, create_movement_bindings
from chainkit.tui.parser.comparison import ParserComparisonDialog
from chainkit.tui.parser.inspection import ParserInspection, list_gold_names, list_parser_names
from chainkit.tui.parser.word_panes import WordPanes
from chainkit.tui.parser.word_table import ORDERINGS, OutcomeList
from chainkit.tui.widgets.line_list import LineList
from chainkit.tui.widgets.page import Page
from chainkit.tui.widgets.source_picker import create_source_picker
from chainkit.tui.widgets.word_pickers import create_word_picker

DEFAULT_WORD = "neck"
"""Has both metaphors and metonyms, unlike the alphabetically first word, “78”."""
POLL_INTERVAL_SECONDS = 1.0
_CUSTOM_LEXICON_HINT = (
    "The shipped parser was trained on WordNet. For this lexicon, run `chainkit parser train`."
)


class ParserScreen(Page):
    """Compares one parser's predictions with a gold source, word by word."""

    PAGE_NAME = "parser"
    HELP_TEXT = (
        "≠ marks a sense whose label or parent differs from gold. In the n-best list, ★1 is a "
        "prototype, 1▼2 a metaphor of sense 1 and 1▶2 a metonym; alternatives show only what they "
        "change, after their mean edge probability. • marks gold. In the list of words, ✗2/5 is "
        "two wrong edges of five, and a percentage is how far the parser's edges outweigh gold's."
    )
    AUTO_FOCUS = "#words"
    DEFAULT_CSS = """
    ParserScreen #heading { height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    ParserScreen.-narrow #words { width: 20; }
    ParserScreen.-narrow #alternatives { width: 14; }
    ParserScreen.-narrow #alternatives:focus { width: 3fr; }
    """
    BINDINGS = [
        create_binding("slash", "choose_word", "parser.word", "Go to a word", "Word"),
        create_binding(
            "r", "choose_parser", "parser.run", "Choose a run, or the shipped model", "Run"
        ),
        create_binding(
            "e", "set_ordering('errors')", "parser.errors", "List the worst errors", "Errors"
        ),
        create_binding(
            "d",
            "set_ordering('doubts')",
            "parser.doubts",
            "List the gold annotations that the parser most doubts",
            "Doubts",
        ),
        create_binding(
            "a", "set_ordering('words')", "parser.all", "List the held-out words", "All"
        ),
        create_binding("c", "compare_parsers", "parser.compare", "Compare the runs", "Compare"),
        create_binding("g", "choose_gold", "parser.gold", "Choose the gold source", "Gold"),
        *create_movement_bindings(
            "Previous or next sense",
            ("left,h", "move_selection(-1)", "parser.previous-sense"),
            ("right,l", "move_selection(1)", "parser.next-sense"),
        ),
        create_binding("o", "toggle_outline", "parser.outline", "Toggle diagram and outline"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.parser_name = MODEL
        self.gold_name: str | None = None
        self.inspection: ParserInspection | None = None
        self.heading = Static(id="heading")
        self.word_list = OutcomeList()
        self.panes = WordPanes(self.word_list)
        self.gold_notice, self.parse_notice = (
            self.panes.gold_pane.notice,
            self.panes.prediction_pane.notice,
        )
        self._is_loading_parser = False
        self._displayed_key: tuple[str, str, str] | None = None
        """The parser name, gold name and word that are displayed."""
        self._parse_worker: textual.worker.Worker[None] | None = None

    def compose_body(self) -> ComposeResult:
        yield self.heading
        yield self.panes

    def on_mount(self) -> None:
        if not self.workspace.uses_wordnet:  # with a custom lexicon, prefer the project's own run
            self.parser_name = [*list_parser_names(self.workspace), MODEL][1]
        self.panes.show_word((), None)
        self.parse_notice.show_spinner("Reading the parses…")
        self.set_interval(POLL_INTERVAL_SECONDS, self.poll_run)

    def activate_page(self) -> None:
        """Update the page: another screen may have requested a parser, or changed the word or
        gold."""
        requested_parser = self.app.screen_options.pop("parser", None)
        if requested_parser or self.inspection is None or self.inspection.gold.name != PUBLISHED:
            self.load_parser(requested_parser or self.parser_name)
        else:
            self.show_word()

    def poll_run(self) -> None:
        """Reload the parser if its run has written new parses."""
        if (
            self.is_active
            and not self._is_loading_parser
            and self.inspection
            and self.inspection.is_outdated
        ):
            self.load_parser(self.parser_name)

    def load_parser(self, name: str) -> None:
        """Load the parser source `name` in the background."""
        self.parser_name, self._is_loading_parser = name, True
        self._load_inspection(name, self.gold_name)

    @work(exclusive=True, group="load")
    async def _load_inspection(self, name: str, gold_name: str | None) -> None:
        """Show the current word as soon as the parser is loaded, then score the held-out words."""
        workspace = self.workspace
        try:
            gold = (
                await run_in_daemon_thread(partial(workspace.open_source, gold_name))
                if gold_name
                else None
            )
            inspection = await run_in_daemon_thread(
                partial(ParserInspection.load_parser, workspace, name, gold)
            )
            self._show_inspection(inspection)
            outcomes = await inspection.compute_outcomes(
                inspection.held_out, self.word_list.show_progress
            )
        except ChainkitError as error:
            self._show_load_error(error)
        else:
            self.word_list.show_outcomes(outcomes, self.app.word)
            self._show_heading()
        self._is_loading_parser = False

    def _show_inspection(self, inspection: ParserInspection) -> None:
        previous, self.inspection = self.inspection, inspection
        if not previous or previous.names != inspection.names:
            self.word_list.show_outcomes(None, None)
        self.panes.set_parser_name(inspection.name)
        self.panes.gold_pane.border_title = Text(sanitize_line(f"gold · {inspection.gold.name}"))
        if self.app.word is None:
            forms = inspection.held_out.values()
            self.app.word = DEFAULT_WORD if DEFAULT_WORD in forms else next(iter(forms), None)
        self.show_word()

    def _show_load_error(self, error: ChainkitError) -> None:
        self.inspection = self._displayed_key = None
        self.panes.set_parser_name(self.parser_name)
        self.workers.cancel_group(self, "ask")
        self.word_list.show_outcomes((), None)
        self.heading.update("")
        self.panes.show_word((), None)
        run_key, gold_key = (self.app.keymap[name] for name in ("parser.run", "parser.gold"))
        self.gold_notice.show_message(
            "", f"Press `{run_key}` to choose another run, or `{gold_key}` for another gold source."
        )
        self.parse_notice.show_error(error)

    def show_word(self) -> None:
        """Show the app's current word, and request its parse from the worker if none is stored."""
        form, inspection = self.app.word, self.inspection
        if inspection is None or not self.is_current:  # a hidden screen must not log a view
            return
        self.word_list.select_word(form)
        self._show_heading()
        is_displayed = self._displayed_key == (*inspection.names, form)
        # A run may save checkpoints faster than its model loads, so keep the pending request.
        if self._parse_worker and not self._parse_worker.is_finished and is_displayed:
            return
        self.workers.cancel_group(self, "ask")
        if form is None:
            self.panes.show_word((), None)
            self.gold_notice.show_message(
                "", f"Press `{self.app.keymap['parser.word']}` to choose a word."
            )
            self.parse_notice.show_message(
                "", _CUSTOM_LEXICON_HINT if inspection.parses is None else ""
            )
        elif parse := inspection.get_parse(form):
            self._show_parse(inspection, form, parse)
        elif not (word := self.workspace.lexicon.get_word(form)) or len(word.senses) < 2:
            self._show_parse(inspection, form, None)
            self.parse_notice.show_message(
                "", "A chain requires at least two senses in the lexicon."
            )
        else:
            if not is_displayed:  # otherwise keep the old parse until the new one arrives
                self._show_parse(inspection, form, None)
                self.parse_notice.show_spinner("Parsing…\nThe model must load first.")
            self._parse_worker = self._request_parse(form)

    @work(exclusive=True, group="ask")
    async def _request_parse(self, form: str) -> None:
        inspection = None
        while self.inspection and self.inspection is not inspection:
            inspection = self.inspection
            try:
                parse = inspection.get_parse(form) or await asyncio.wrap_future(
                    self.app.model_worker.submit_request(KIND, inspection.run_name, form, Parse)
                )
                self._show_parse(inspection, form, parse)
            except ChainkitError as error:
                self._show_parse(inspection, form, None)
                self.parse_notice.show_error(error)

    def _show_parse(self, inspection: ParserInspection, form: str, parse: Parse | None) -> None:
        readings, self._displayed_key = inspection.gold.readings(form), (*inspection.names, form)
        self.gold_notice.show_message("", f"{inspection.gold.name} does not have this word.")
        self.panes.show_word(readings, parse)
        if readings:
            self.app.record_view(form, inspection.gold.name)
        if parse:
            self.app.record_view(form, inspection.name)

    def _show_heading(self) -> None:
        form, outcomes = self.app.word or "", self.word_list.outcomes
        heading = Text.assemble((sanitize_line(form), "bold"))
        if self.inspection and self.inspection.is_training_word(form):
            heading.append(" ").append(" ! the parser trained on this word ", "bold reverse")
        if outcomes:
            overall = sum_scores(outcome.one_best for outcome in outcomes)
            metrics_text = " ".join(f"{m.upper()} {100 * getattr(overall, m):.1f}" for m in METRICS)
            kind = MODEL_LABELLED if any(o.gold.model_labelled for o in outcomes) else "held-out"
            heading.append(
                f" · {metrics_text} on {format_count(len(outcomes), f'{kind} word')}", "dim"
            )
        self.heading.update(heading)

    def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        if event.line_list is self.word_list and (outcome := self.word_list.current_item):
            self.select_word(outcome.form)

    def select_word(self, form: str | None) -> None:
        """Make `form` the current word and show it, unless it is None."""
        if form is not None:
            self.app.word = form
            self.show_word()

    def action_choose_word(self) -> None:
        self.app.show_dialog(create_word_picker(self.workspace), self.select_word)

    def action_choose_parser(self) -> None:
        picker = create_source_picker(
            list_parser_names(self.workspace), self.parser_name, "Which parser?"
        )
        self.app.show_dialog(picker, self.load_parser)

    def action_choose_gold(self) -> None:
        def select_gold(name: str) -> None:
            self.gold_name = name
            self.load_parser(self.parser_name)

        current = self.inspection.gold.name if self.inspection else None
        picker = create_source_picker(
            list_gold_names(self.workspace), current, "Which source is gold?"
        )
        self.app.show_dialog(picker, select_gold)

    def action_set_ordering(self, ordering: str) -> None:
        self.word_list.ordering = ordering
        self.word_list.show_outcomes(self.word_list.outcomes, None)
        self.word_list.focus()
        self.select_word(self.word_list.items[0].form if self.word_list.items else None)

    def action_cycle_ordering(self) -> None:
        names = list(ORDERINGS)
        self.action_set_ordering(names[(names.index(self.word_list.ordering) + 1) % len(names)])

    def action_compare_parsers(self) -> None:
        if self.inspection:
            self.app.push_screen(ParserComparisonDialog(self.workspace, self.inspection))

    def action_move_selection(self, step: int) -> None:
        self.panes.move_selection(step)

    def action_toggle_outline(self) -> None:
        self.panes.toggle_view()
