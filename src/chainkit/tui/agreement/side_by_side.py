"""The adjudication screen, which shows one word's readings side by side."""

__lazy_modules__ = ["chainkit.tui.annotate.revise"]

from collections.abc import Callable, Sequence
from contextlib import nullcontext

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Grid
from textual.widgets import Static

from chainkit.chains.model import Word
from chainkit.drawing import captions
from chainkit.drawing.agreement import format_disagreement
from chainkit.drawing.styled_text import Span, render_rich_text
from chainkit.evaluation.agreement.word_comparison import RaterReading, WordAgreement
from chainkit.project import adjudication, drafts
from chainkit.project.names import ADJUDICATED
from chainkit.project.worklist import Task
from chainkit.text import sanitize_line
from chainkit.tui.agreement.reading_pane import ReadingPane
from chainkit.tui.agreement.review import AgreementReview, ReadingColumn
from chainkit.tui.agreement.sense_table import (
    DIFFERENCE_MARK,
    SenseTable,
    get_page_range,
    get_row_key,
)
from chainkit.tui.annotate.revise import ReviseScreen
from chainkit.tui.keymap import create_binding, create_movement_bindings
from chainkit.tui.widgets.chain_view import ChainView
from chainkit.tui.widgets.dialogs import ConfirmDialog
from chainkit.tui.widgets.page import TALL_LAYOUT_MIN_ROWS, Page
from chainkit.tui.widgets.theme_styles import get_role_styles

ALL_ADJUDICATED_MESSAGE = (
    "Every word with two or more raters is adjudicated. "
    "`chainkit export -o chains.json` writes them. "
    "`chainkit adjudicate accept --single` accepts the words with a single rater."
)
MIN_PANE_WIDTH = 34
MAX_PANES = 6
VIEWS = ("table", "chains", "slippages")
WITHDRAW_BINDING = create_binding(
    "w", "withdraw_decision", "agreement.withdraw", "Withdraw the decision", "Withdraw"
)


def confirm_withdrawal(
    page: Page, review: AgreementReview, comparison: WordAgreement, on_withdrawn: Callable[[], None]
) -> None:
    """Ask on `page` for confirmation, then withdraw the decision on `comparison` from `review`.

    `on_withdrawn` is called afterwards.
    """

    def handle_confirmation(_: bool) -> None:
        review.withdraw_decision(comparison)
        on_withdrawn()

    question = (
        f"{review.decisions[comparison.form]}\n\nThe word will be undecided again. "
        "The decision stays in its history."
    )
    page.app.show_dialog(
        ConfirmDialog(f"Withdraw the decision on “{comparison.form}”?", question),
        handle_confirmation,
    )


class SideBySideScreen(Page):
    """Adjudicates the words of `review`, starting with the one at `word_index`."""

    PAGE_NAME = "agreement"
    HELP_TEXT = (
        f"Each column is a reading: “metaphor 1” is a metaphor of sense 1, and {DIFFERENCE_MARK} "
        "marks what differs from the current reading. Below are each reading's features for the "
        "sense under the cursor.\nA decision is saved immediately in the source “adjudicated”, "
        "and a later one replaces it. The raters' own readings are not modified."
    )
    DEFAULT_CSS = """
    SideBySideScreen SenseTable { max-height: 45%; }
    SideBySideScreen #definition { height: 2; padding: 0 1; }
    SideBySideScreen Grid { height: 1fr; }
    SideBySideScreen ChainView { height: 1fr; display: none; }
    SideBySideScreen VerticalScroll { height: 1fr; padding: 0 1; }
    SideBySideScreen.-chains ChainView { display: block; }
    SideBySideScreen.-chains VerticalScroll {
        height: 35%; max-height: 9; border-top: solid $border-blurred;
    }
    SideBySideScreen.-zoomed SenseTable { max-height: 4; }
    """
    BINDINGS = [
        *create_movement_bindings(
            "Previous or next reading",
            ("left", "move_column(-1)", "readings.left"),
            ("right", "move_column(1)", "readings.right"),
            footer_label="Rater",
        ),
        create_binding("p", "pick_reading", "readings.pick", "Keep only this reading", "Pick"),
        create_binding(
            "k",
            "toggle_kept",
            "readings.keep",
            "Toggle keeping this reading as equally valid",
            "Keep",
        ),
        create_binding(
            "e", "edit_reading", "readings.edit", "Edit this reading and keep the result", "Edit"
        ),
        create_binding(
            "n", "open_next_undecided", "readings.next", "Go to the next undecided word", "Next"
        ),
        create_binding(
            "v",
            "cycle_view",
            "readings.view",
            "Enlarge the table, the chains or the slippages",
            "View",
        ),
        *create_movement_bindings(
            "Previous or next word",
            ("left_square_bracket", "move_word(-1)", "readings.up"),
            ("right_square_bracket", "move_word(1)", "readings.down"),
        ),
        create_binding(
            "escape", "close_screen", "readings.back", "Back to the list of words", "Back"
        ),
        WITHDRAW_BINDING,
    ]

    def __init__(self, review: AgreementReview, word_index: int) -> None:
        super().__init__()
        self.review, self.word_index = review, word_index
        self.view = VIEWS[0]
        self.table = SenseTable(classes="panel")
        self.definition = Static(id="definition", markup=False)
        self.panes = [ReadingPane() for _ in range(MAX_PANES)]
        self.grid = Grid(*self.panes)

    @property
    def comparison(self) -> WordAgreement:
        return self.review.comparisons[self.word_index]

    @property
    def column(self) -> ReadingColumn:
        return self.table.columns[self.table.current_column]

    def compose_body(self) -> ComposeResult:
        yield self.table
        yield self.definition
        yield self.grid

    def on_mount(self) -> None:
        self.open_word(self.word_index)

    def on_screen_resume(self) -> None:
        """Show the app's current word, which another screen may have changed."""
        if self.app.word != self.comparison.form:
            if (index := self.review.find_index(self.app.word)) is None:
                self.dismiss()
            else:
                self.open_word(index)

    def on_resize(self) -> None:
        self.update_panes()

    def open_word(self, word_index: int) -> None:
        """Show the word at `word_index`, and log that its readings were viewed."""
        self.word_index = word_index
        self.app.word = self.comparison.form
        columns = self.review.get_columns(self.comparison)
        first_kept = next((i for i, column in enumerate(columns) if column.is_kept), 0)
        self.table.show_columns(columns, first_kept, None)
        for (rater, _), _ in columns:
            self.app.record_view(self.comparison.form, rater)
        self._show_progress()

    def _show_progress(self) -> None:
        self.top_bar.status = self.review.format_progress()
        self.refresh_bindings()
        self.update_panes()

    def update_panes(self) -> None:
        """Update the table's titles, the definition and the reading panes."""
        table, comparison = self.table, self.comparison
        if not table.columns:
            return
        title_parts = [
            comparison.form,
            f"differ {format_disagreement(comparison)}" if comparison.cause else "",
            comparison.status_text,
        ]
        table.border_title = Text(sanitize_line(" · ".join(filter(None, title_parts))))
        decision = self.review.decisions.get(comparison.form)
        decision_text = (
            f"{self.review.get_mark(comparison)} {decision}" if decision else "undecided"
        )
        table.border_subtitle = Text(sanitize_line(decision_text))
        if table.row_keys:
            sense = table.get_row_sense(table.row_keys[table.cursor])
            line = [Span(f"{sanitize_line(sense.id)} ", "bold"), *captions.render_definition(sense)]
            self.definition.update(render_rich_text([line], get_role_styles(self.app)))
        self._arrange_panes()

    def _arrange_panes(self) -> None:
        """Lay out the panes. A short screen omits the chains and may add a second row of panes."""
        reading_count, (width, height) = len(self.table.columns), self.app.size
        is_tall = height >= TALL_LAYOUT_MIN_ROWS
        show_chains = self.view == "chains" or (is_tall and self.view == "table")
        column_count = max(1, min(reading_count, width // MIN_PANE_WIDTH, MAX_PANES))
        row_count = (
            2 if self.view == "table" and not is_tall and reading_count > column_count else 1
        )
        visible_columns = get_page_range(
            reading_count, min(MAX_PANES, column_count * row_count), self.table.current_column
        )
        self.set_class(show_chains, "-chains")
        self.grid.styles.grid_size_columns = column_count
        for index, pane in enumerate(self.panes):
            pane.display = index < len(visible_columns)
            if pane.display:
                pane.show_reading(self.table, visible_columns[index])

    def on_row_list_moved(self) -> None:
        self.update_panes()

    def on_sense_table_column_selected(self, event: SenseTable.ColumnSelected) -> None:
        self.action_move_column(event.column_index - self.table.current_column)

    def on_chain_view_selected(self, event: ChainView.Selected) -> None:
        if event.view.word and (sense := event.view.word.find_sense(event.sense_id)):
            self.table.action_jump_to_row(self.table.row_keys.index(get_row_key(sense)))

    def action_move_column(self, step: int) -> None:
        self.table.current_column = (self.table.current_column + step) % len(self.table.columns)
        self.table.refresh()
        self.update_panes()

    def action_cycle_view(self) -> None:
        self.view = VIEWS[(VIEWS.index(self.view) + 1) % len(VIEWS)]
        self.set_class(self.view != "table", "-zoomed")
        self.update_panes()

    def action_move_word(self, step: int) -> None:
        self.open_word((self.word_index + step) % len(self.review.comparisons))

    def action_open_next_undecided(self) -> None:
        index = self.review.find_next_undecided(self.word_index)
        if index in (None, self.word_index):
            self.app.show_notification(
                ALL_ADJUDICATED_MESSAGE if index is None else "This is the last undecided word."
            )
        else:
            self.open_word(index)

    def action_close_screen(self) -> None:
        self.dismiss()

    def show_pending_warning(self, action: Callable[[], None]) -> bool:
        """Show the example-data warning if it is unconfirmed, and return whether it was shown.

        `action` is called once the user confirms.
        """

        def handle_confirmation(_: bool) -> None:
            self.review.warning = ""
            action()

        if self.review.warning:
            self.app.show_dialog(
                ConfirmDialog("Adjudicate this word?", self.review.warning), handle_confirmation
            )
        return bool(self.review.warning)

    def action_pick_reading(self) -> None:
        if not self.show_pending_warning(self.action_pick_reading):
            self.record_decision([self.column.reading])

    def action_toggle_kept(self) -> None:
        if self.show_pending_warning(self.action_toggle_kept):
            return
        if not self.column.is_kept:
            self.record_decision([*self._get_other_kept_readings(), self.column.reading])
        elif other_readings := self._get_other_kept_readings():
            self.record_decision(other_readings)
        else:
            self.action_withdraw_decision()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "withdraw_decision" or self.comparison.form in self.review.decisions

    def action_withdraw_decision(self) -> None:
        confirm_withdrawal(
            self, self.review, self.comparison, lambda: self.open_word(self.word_index)
        )

    def action_edit_reading(self) -> None:
        if self.show_pending_warning(self.action_edit_reading):
            return
        reading, is_kept = self.column
        other_readings = self._get_other_kept_readings() if is_kept else []

        def save_edit(word: Word) -> None:
            stored_drafts = drafts.load_drafts(self.workspace.project, ADJUDICATED, Task(word.form))
            draft = next((d for d in stored_drafts if d.steps[0].word == reading.word), None)
            with draft.finish_in_transaction() if draft else nullcontext():
                self.record_decision(
                    [*other_readings, adjudication.create_edited_reading(reading, word)]
                )

        sense = self.table.get_selected_sense(self.table.current_column)
        editor = ReviseScreen(reading.word, ADJUDICATED, reading.rater, sense.id if sense else None)
        self.app.show_dialog(editor, save_edit)

    def record_decision(self, kept_readings: Sequence[RaterReading]) -> None:
        """Save the decision to keep `kept_readings`. If the last is a new edit, select its
        column."""
        self.review.record_decision(self.comparison, kept_readings)
        columns = self.review.get_columns(self.comparison)
        matching_indices = [
            i
            for i, c in enumerate(columns)
            if c.reading.word.senses == kept_readings[-1].word.senses
        ]
        is_new = kept_readings[-1] not in (column.reading for column in self.table.columns)
        current_column = (
            matching_indices[0] if is_new else min(self.table.current_column, len(columns) - 1)
        )
        self.table.show_columns(columns, current_column, self.table.cursor)
        self._show_progress()

    def _get_other_kept_readings(self) -> list[RaterReading]:
        """Return the kept readings that differ from the current one.

        Identical readings by different raters are kept or dropped together.
        """
        senses = self.column.reading.word.senses
        return [
            c.reading for c in self.table.columns if c.is_kept and c.reading.word.senses != senses
        ]
