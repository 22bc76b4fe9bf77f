"""The FLU screen: the predictions of figurative language runs, on test examples or typed pairs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.widgets import Static

from chainkit.drawing.styled_text import Line
from chainkit.errors import ChainkitError
from chainkit.runs import display
from chainkit.runs.run import Run, list_runs
from chainkit.tasks.flu.config import KIND, ChainingObjective
from chainkit.tasks.flu.examples import FluTask, SentencePair
from chainkit.tasks.flu.predictions import list_finished_runs
from chainkit.text import format_count, sanitize_line
from chainkit.tui.background import run_in_daemon_thread
from chainkit.tui.flu import views
from chainkit.tui.flu.comparison import (
    ComparedExample,
    ExampleFilters,
    RunComparison,
    find_counterpart_run,
    list_comparable_runs,
)
from chainkit.tui.flu.pair import PairDialog
from chainkit.tui.keymap import create_binding
from chainkit.tui.runs.form import open_run_form
from chainkit.tui.widgets.content_panel import ContentPanel
from chainkit.tui.widgets.dialogs import Choice, PickerDialog, PromptDialog
from chainkit.tui.widgets.line_list import LineList
from chainkit.tui.widgets.page import Page
from chainkit.tui.widgets.run_picker import create_run_picker

POLL_INTERVAL_SECONDS = 1.0


class ExamplesPanel(ContentPanel):
    """Lists the test examples with the predictions of one or two runs."""

    DEFAULT_CSS = """
    ExamplesPanel #runs { height: auto; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    ExamplesPanel #examples { height: 1fr; }
    ExamplesPanel ExamplePane { height: 8; }
    """
    BINDINGS = [
        create_binding("t", "type_pair", "flu.type", "Type a pair of your own", "Type"),
        create_binding(
            "a", "choose_category", "flu.category", "List the examples of one category", "Category"
        ),
        create_binding(
            "d",
            "toggle_disagreements",
            "flu.disputed",
            "Toggle listing only the examples on which the runs disagree",
            "Disagree",
        ),
        create_binding(
            "w",
            "toggle_word_filter",
            "flu.current-word",
            "Toggle listing only the examples with the current word",
            "Word",
        ),
        create_binding("escape", "clear_filters", "flu.unfilter", "Clear the filters", "All"),
        create_binding("r", "choose_run", "flu.run", "Choose run A", "Run"),
        create_binding(
            "c",
            "choose_second_run",
            "flu.compare",
            "Choose run B, to compare with run A",
            "Compare",
        ),
        create_binding(
            "m",
            "toggle_errors",
            "flu.misses",
            "Toggle listing only the examples that a run gets wrong",
            "Misses",
        ),
        create_binding(
            "slash", "enter_word", "flu.word", "List the examples with any word", "Find"
        ),
        create_binding(
            "e,enter",
            "edit_example",
            "flu.edit",
            "Edit this example and score it",
            "Edit",
        ),
        create_binding("n", "create_run", "flu.new", "Start a run on figurative language", "New"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.run_summary = Static(id="runs")
        self.example_list = LineList(self._render_header, views.render_example_row, id="examples")
        self.example_pane = views.ExamplePane(classes="panel")
        self.comparison: RunComparison | None = None
        self.filters = ExampleFilters()
        self._custom_pair = SentencePair("", "")
        self._is_waiting = True
        """True until a run is opened. While true, polling opens the first finished run."""

    def compose_body(self) -> ComposeResult:
        yield self.run_summary
        yield self.example_list
        yield self.example_pane

    def on_mount(self) -> None:
        self.set_interval(POLL_INTERVAL_SECONDS, self.poll_runs)

    def open_run(self, run_name: str | None) -> None:
        """Open the finished run `run_name` if there is one, otherwise update the word filter."""
        runs = list_finished_runs(self.workspace.project)
        if run := next((run for run in runs if run.name == run_name), None):
            self._open_with_counterpart(run)
        elif self.comparison and self.filters.word and self.app.word:
            self._update_filters(word=self.app.word)
        self.poll_runs()
        self.restore_focus()

    # Runs

    def poll_runs(self) -> None:
        """Until a run is open, open the newest finished run or show the training status."""
        if not (self._is_waiting and self.screen.is_active):
            return
        runs = list_runs(self.workspace.project, KIND)
        if finished := runs and list_finished_runs(self.workspace.project):
            self._open_with_counterpart(finished[0])
        elif active_run := next((run for run in runs if run.get_status().is_alive), None):
            status_text = display.render_status(active_run, active_run.get_status()).plain
            self.show_notice().show_message(
                f"{active_run.name} is training", status_text, "Its predictions will appear here."
            )
        else:
            self.show_notice().show_message(
                "No finished run on figurative language yet",
                "A run fine-tunes a pretrained model to interpret idioms and metaphors.\n"
                "This screen compares two runs' predictions, and scores pairs that you type.",
                f"Press `{self.app.keymap['flu.new']}` to train one, or type in a shell:",
                "`chainkit flu train --task impli --detach`",
            )

    def _open_with_counterpart(self, run: Run) -> None:
        self._open_runs(run, find_counterpart_run(run, list_finished_runs(self.workspace.project)))

    def _open_runs(self, *runs: Run | None) -> None:
        self._is_waiting = False
        if not self.is_content_visible:
            self.show_notice().show_spinner("Reading the predictions…")
        self._load_comparison([run for run in runs if run])

    @work(exclusive=True, group="read")
    async def _load_comparison(self, runs: Sequence[Run]) -> None:
        try:
            comparison = await run_in_daemon_thread(partial(RunComparison.load_runs, runs))
        except ChainkitError as error:
            if len(runs) > 1:  # the first run may still be readable
                self.app.show_error(error)
                self._open_runs(runs[0])
                return
            self.comparison = None
            self.show_notice().show_error(
                error, f"Press `{self.app.keymap['flu.run']}` for another run."
            )
            return
        self.comparison = comparison
        self.show_content(self.example_list)
        self._update_filters(
            category=self.filters.category * (self.filters.category in comparison.task.categories),
            disagreements_only=self.filters.disagreements_only and len(runs) > 1,
        )

    def action_choose_run(self) -> None:
        runs = {run.name: run for run in list_finished_runs(self.workspace.project)}
        current = self.comparison.runs[0].name if self.comparison else None
        picker = create_run_picker("Which run is A?", list(runs.values()), current)
        self.app.show_dialog(picker, lambda name: self._open_with_counterpart(runs[name]))

    def action_choose_second_run(self) -> None:
        assert self.comparison
        first, *second = self.comparison.runs
        runs = {
            run.name: run
            for run in list_comparable_runs(first, list_finished_runs(self.workspace.project))
        }
        if not runs:
            hint = f"Press {self.app.keymap['flu.new']} to start one."
            raise ChainkitError(f"No other run on {self.comparison.task.label} is finished", hint)
        current = second[0].name if second else None
        picker = create_run_picker("Which run is B?", list(runs.values()), current, "none")
        self.app.show_dialog(picker, lambda name: self._open_runs(first, runs.get(name)))

    def action_create_run(self) -> None:
        open_run_form(
            self.app, KIND, lambda name: self.app.show_notification(f"{name} is training.")
        )

    # Examples

    def _update_filters(self, **changes: str | bool) -> None:
        self.filters = self.filters._replace(**changes)  # type: ignore[arg-type]
        if (comparison := self.comparison) is None:
            return
        selected_items, current = (
            self.filters.select_examples(comparison.items),
            self.example_list.current_item,
        )
        if items := list(filter(self.filters.matches_outcome, selected_items)):
            indices = (
                index for index, item in enumerate(items) if current and item[0] == current[0]
            )
            self.example_list.show_items(items, next(indices, 0))
        else:
            self.example_list.show_empty_state("No example matches the filters.")
        title = [comparison.task.label, str(self.filters)]
        self.example_list.border_title = Text(sanitize_line(" · ".join(filter(None, title))))
        prefix = f"{len(items):,} of " * any(self.filters)
        subtitle = prefix + format_count(len(comparison.items), "example")
        if selected_items:
            entailed_fraction = fmean(item.example.entailed for item in selected_items)
            subtitle += f" · majority {max(entailed_fraction, 1 - entailed_fraction):.1%}"
        self.example_list.border_subtitle = subtitle
        self.run_summary.update(_render_summary(comparison, selected_items))
        self.example_pane.show_example(self.example_list.current_item)
        self.refresh_bindings()

    def _render_header(self, width: int) -> Line:
        assert self.comparison
        return views.render_header(
            len(self.comparison.runs), self.comparison.task is FluTask.FIGQA, width
        )

    def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        self.example_pane.show_example(self.example_list.current_item)
        if event.is_opened:
            self.action_edit_example()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "choose_run":
            return not self._is_waiting
        if self.comparison is None:
            return action == "create_run"
        return {
            "toggle_disagreements": len(self.comparison.runs) > 1,
            "clear_filters": any(self.filters),
            "edit_example": self.example_list.current_item is not None,
        }.get(action, True)

    def action_choose_category(self) -> None:
        assert self.comparison
        choices = [Choice(name, Text(name)) for name in self.comparison.task.categories]
        choices.insert(0, Choice("", Text("any category")))
        picker = PickerDialog("Which category?", choices, current=self.filters.category)
        self.app.show_dialog(picker, lambda category: self._update_filters(category=category))

    def action_toggle_disagreements(self) -> None:
        self._update_filters(disagreements_only=not self.filters.disagreements_only)

    def action_toggle_errors(self) -> None:
        self._update_filters(errors_only=not self.filters.errors_only)

    def action_toggle_word_filter(self) -> None:
        if self.filters.word or self.app.word:
            self._update_filters(word="" if self.filters.word else self.app.word or "")
        else:
            self.action_enter_word()

    def action_enter_word(self) -> None:
        def select_word(text: str) -> None:
            form = self.workspace.lexicon.resolve_form(text) if text.strip() else None
            self.app.word = form or self.app.word
            self._update_filters(word=form or text.strip())

        self.app.show_dialog(
            PromptDialog("Which word?", "All of its inflections match."), select_word
        )

    def action_clear_filters(self) -> None:
        self._update_filters(**ExampleFilters()._asdict())

    def action_type_pair(self) -> None:
        self._open_pair_dialog(self._custom_pair)

    def action_edit_example(self) -> None:
        if item := self.example_list.current_item:
            self._open_pair_dialog(views.get_displayed_pair(item.example))

    def _open_pair_dialog(self, pair: SentencePair) -> None:
        def store_pair(edited_pair: SentencePair) -> None:
            if edited_pair != pair:
                self._custom_pair = edited_pair

        assert self.comparison
        self.app.show_dialog(
            PairDialog(pair, [run.name for run in self.comparison.runs]), store_pair
        )


def _render_summary(comparison: RunComparison, items: Sequence[ComparedExample]) -> Text:
    """Render one line per run, with its accuracy on `items`."""
    lines, name_width = [], min(26, max(len(run.name) for run in comparison.runs))
    for index, (run, options) in enumerate(zip(comparison.runs, comparison.options, strict=True)):
        correct = [item.predictions[index].correct for item in items]
        accuracy = f"{fmean(correct):.1%} correct" if correct else ""
        chaining = "no" if options.chaining is ChainingObjective.NONE else options.chaining
        description = sanitize_line(f"{chaining} chaining · {Path(options.config.model).name}")
        name = f"{views.RUN_LETTERS[index]} {sanitize_line(run.name):<{name_width}}"
        lines.append(Text.assemble((name, "bold"), f"  {accuracy}  ", (description, "dim")))
    return Text("\n").join(lines)


class FluScreen(Page):
    """The page that contains the `ExamplesPanel`."""

    PAGE_NAME = "flu"
    HELP_TEXT = (
        "Figurative language understanding: does the premise entail the hypothesis? A score is "
        "run A's or B's probability that it does, and ✓ or ✗ shows whether its answer is correct. "
        "IMPLI's answer is yes above 0.5. Fig-QA offers two meanings, and the answer is the more "
        "probable. What differs between two sentences is underlined."
    )
    AUTO_FOCUS = ""

    def __init__(self) -> None:
        super().__init__()
        self.examples = ExamplesPanel()

    def compose_body(self) -> ComposeResult:
        yield self.examples

    def activate_page(self) -> None:
        self.examples.open_run(self.app.screen_options.pop(self.PAGE_NAME, None))
