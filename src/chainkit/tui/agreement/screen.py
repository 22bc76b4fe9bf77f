"""The Agreement screen: agreement statistics, and the words ranked by disagreement."""

import asyncio
from functools import partial

from rich.console import Group
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Container
from textual.widgets import Static

from chainkit.drawing.agreement import render_details, render_summary
from chainkit.errors import ChainkitError
from chainkit.project import adjudication
from chainkit.text import format_count, normalize_form, sanitize_line
from chainkit.tui.agreement import rater_selection
from chainkit.tui.agreement.review import (
    ADJUDICATED_MARK,
    REVISED_MARK,
    AgreementReview,
    PanelFactory,
)
from chainkit.tui.agreement.side_by_side import (
    ALL_ADJUDICATED_MESSAGE,
    WITHDRAW_BINDING,
    SideBySideScreen,
    confirm_withdrawal,
)
from chainkit.tui.agreement.word_table import DisagreementList
from chainkit.tui.background import run_in_daemon_thread
from chainkit.tui.keymap import create_binding
from chainkit.tui.widgets.dialogs import Choice, ConfirmDialog, PickerDialog
from chainkit.tui.widgets.line_list import LineList
from chainkit.tui.widgets.notice import Notice, emphasize_backticks
from chainkit.tui.widgets.page import Page
from chainkit.tui.widgets.scroll import RemappableScroll

MAX_MATCHES = 50
_OVERLAP_HINT = (
    "Agreement needs words that two people have annotated. To assign some:\n"
    "`chainkit queue create --for ana --for ben`"
)


class AgreementScreen(Page):
    """Shows the agreement between the selected raters, and opens words for adjudication."""

    PAGE_NAME = "agreement"
    HELP_TEXT = (
        "How far raters agree, and the words that they read most differently. “Differ” is the "
        "fraction of a word's labelled connections on which two raters differ. The cause is the "
        "first difference: the prototype, then an attachment, then a label.\n"
        f"{ADJUDICATED_MARK} marks an adjudicated word, and {REVISED_MARK} one revised since its "
        "decision. The statistics are in a separate, scrollable pane."
    )
    AUTO_FOCUS = "DisagreementList"
    DEFAULT_CSS = """
    AgreementScreen #statistics { padding: 0 1; height: 3fr; }
    AgreementScreen DisagreementList { height: 2fr; }
    AgreementScreen.-narrow.-short #statistics:focus { height: 7fr; }
    AgreementScreen.-wide #panes { layout: horizontal; }
    AgreementScreen.-wide #statistics { width: 78; height: 1fr; }
    AgreementScreen.-wide DisagreementList { width: 1fr; height: 1fr; }
    """
    BINDINGS = [
        create_binding(
            "enter", "open_word", "agreement.open", "See the readings side by side", "Compare"
        ),
        WITHDRAW_BINDING,
        create_binding(
            "r", "choose_raters", "agreement.raters", "Choose the raters to compare", "Raters"
        ),
        create_binding(
            "n", "select_next_undecided", "agreement.next", "Go to the next undecided word", "Next"
        ),
        create_binding("slash", "find_word", "agreement.find", "Find a word in the list", "Find"),
        create_binding(
            "a",
            "accept_agreed_words",
            "agreement.accept",
            "Adjudicate every word on whose chains the raters agree",
            "Accept agreed",
        ),
        create_binding("ctrl+r", "compute_agreement", "agreement.measure", "Recompute agreement"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.panel_factory: PanelFactory = rater_selection.load_default_panel
        self.rater_names: list[str] = []
        """The sources and files that the user selected, if any."""
        self.review: AgreementReview | None = None
        self.statistics = Static(markup=False)
        self.word_list = DisagreementList()
        self.notice = Notice()
        self.panes = Container(id="panes")

    def compose_body(self) -> ComposeResult:
        with self.panes:
            with RemappableScroll(self.statistics, id="statistics", classes="panel") as container:
                container.border_title = "agreement"
            yield self.word_list
        yield self.notice

    def on_mount(self) -> None:
        if names := self.app.screen_options.pop("raters", None):
            self.compare_raters(names)
        else:
            self.action_compute_agreement()

    def on_screen_resume(self) -> None:
        if self.review is not None:
            with self.app.report_errors():
                if self.review.is_outdated:
                    self.action_compute_agreement()
                else:
                    self.sync_current_word()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "withdraw_decision":
            comparison = self.word_list.current_item
            return bool(self.review and comparison and comparison.form in self.review.decisions)
        needs_words = action in (
            "open_word",
            "select_next_undecided",
            "find_word",
            "accept_agreed_words",
        )
        return not needs_words or bool(self.review and self.review.comparisons)

    def action_compute_agreement(self) -> None:
        self.notice.show_spinner("Measuring agreement…")
        self.show_review(None)
        self._load_review(self.panel_factory)

    @work(exclusive=True, group="agreement")
    async def _load_review(self, panel_factory: PanelFactory) -> None:
        hint = f"Press `{self.app.keymap['agreement.raters']}` to compare other raters or files."
        try:
            review = await run_in_daemon_thread(
                partial(AgreementReview, self.workspace, panel_factory)
            )
        except ChainkitError as error:
            self.notice.show_error(error, hint)
            return
        report = review.report
        if not report.cases:
            self.notice.show_message("There are no annotations to compare yet", _OVERLAP_HINT, hint)
        else:
            self.notice.show_message("")
            sections = render_details(report) if report.word_count else [emphasize_backticks(hint)]
            renderables = (
                renderable
                for section in (render_summary(report), *sections)
                for renderable in (section, Text())
            )
            self.statistics.update(Group(*renderables))
        self.show_review(review)

    def show_review(self, review: AgreementReview | None) -> None:
        """Show `review`, or the notice if it is None or has no words."""
        self.review = review
        self.panes.display = bool(review and review.report.cases)
        self.notice.display = not self.panes.display
        self.word_list.show_review(review)
        self.set_focus(self.word_list if self.panes.display else None)
        self.sync_current_word()

    def sync_current_word(self) -> None:
        """Move the cursor to the app's current word, and update the progress in the top bar."""
        review = self.review
        self.top_bar.status = review.format_progress() if review and review.comparisons else ""
        if review is not None and (index := review.find_index(self.app.word)) is not None:
            cursor_comparison = review.comparisons[self.word_list.cursor]
            # In an intra-rater report, a form may occur once per annotator.
            self.word_list.set_cursor(
                self.word_list.cursor if cursor_comparison.form == self.app.word else index
            )
        self.refresh_bindings()

    def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        if comparison := self.word_list.current_item:
            self.app.word = comparison.form
            self.refresh_bindings()
            if event.is_opened:
                self.action_open_word()

    def action_open_word(self) -> None:
        if self.review and self.is_active:
            self.app.push_screen(SideBySideScreen(self.review, self.word_list.cursor))

    def action_select_next_undecided(self) -> None:
        assert self.review is not None
        if (index := self.review.find_next_undecided(self.word_list.cursor)) is None:
            self.app.show_notification(ALL_ADJUDICATED_MESSAGE)
        else:
            self.word_list.action_jump_to_row(index)

    def action_find_word(self) -> None:
        review = self.review
        assert review is not None
        forms = sorted(
            {
                (normalize_form(comparison.form), comparison.form)
                for comparison in review.comparisons
            }
        )

        def find_matches(query: str) -> list[Choice]:
            prefix = normalize_form(query)
            matching_forms = [form for normalized, form in forms if normalized.startswith(prefix)]
            return [
                Choice(form, Text(sanitize_line(form))) for form in matching_forms[:MAX_MATCHES]
            ]

        def select_word(form: str) -> None:
            self.app.word = form
            self.sync_current_word()

        self.app.show_dialog(PickerDialog("Find a word", find_matches), select_word)

    @work(exclusive=True, group="agreement-accept")
    async def action_accept_agreed_words(self) -> None:
        review = self.review
        assert review is not None
        if not (words := adjudication.find_acceptable_cases(review.comparisons, review.decisions)):
            self.app.show_notification("The raters agree on no undecided word.")
            return
        question = (
            f"Adjudicate the {format_count(len(words), 'undecided word')} on whose chains the "
            f"raters agree? Each keeps one rater's slippages.\n\n{review.warning}"
        ).strip()
        if await self.app.push_screen_wait(ConfirmDialog("Accept agreed words", question)):
            project, adjudicator = self.workspace.project, self.workspace.annotator
            with self.app.report_errors():
                review.decisions |= await asyncio.to_thread(
                    adjudication.accept_cases, project, words, adjudicator
                )
                self.app.show_notification(f"Adjudicated {format_count(len(words), 'word')}.")
            self._refresh_decisions()

    def action_withdraw_decision(self) -> None:
        assert self.review and self.word_list.current_item
        confirm_withdrawal(self, self.review, self.word_list.current_item, self._refresh_decisions)

    def _refresh_decisions(self) -> None:
        self.word_list.refresh()
        self.sync_current_word()

    def action_choose_raters(self) -> None:
        presets = rater_selection.get_presets(self.workspace)

        def select_preset(title: str) -> None:
            if title == rater_selection.CUSTOM_PRESET:
                dialog = rater_selection.RaterDialog(
                    self.workspace.list_source_names(), self.rater_names
                )
                self.app.show_dialog(dialog, self.compare_raters)
            else:
                self.panel_factory = presets[title]
                self.action_compute_agreement()

        choices = [
            Choice(title, Text(title)) for title in (*presets, rater_selection.CUSTOM_PRESET)
        ]
        self.app.show_dialog(PickerDialog("Which raters?", choices), select_preset)

    def compare_raters(self, names: list[str]) -> None:
        """Compute the agreement between the sources or files `names`, unless there are none."""
        if names:
            self.rater_names, self.panel_factory = names, rater_selection.make_panel_factory(names)
            self.action_compute_agreement()
