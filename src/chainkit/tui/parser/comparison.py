"""A table that compares parsers on their shared held-out words, with significance tests."""

from functools import partial

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import DataTable, Static

from chainkit.evaluation.parser_metrics import (
    ALPHA,
    METRICS,
    SystemDifference,
    compare_systems,
    estimate_metrics,
)
from chainkit.text import format_count, normalize_form, sanitize_line
from chainkit.tui.background import run_in_daemon_thread
from chainkit.tui.keymap import create_binding, create_list_bindings
from chainkit.tui.parser.inspection import ParserInspection, list_parser_names, list_shared_words
from chainkit.tui.widgets.dialogs import Dialog
from chainkit.workspace import Workspace

_METRICS_WIDTH = 52


class _ComparisonTable(DataTable[Text]):
    BINDINGS = create_list_bindings(
        "cursor_up", "cursor_down", "page_up", "page_down", "scroll_top", "scroll_bottom"
    )


class ParserComparisonDialog(Dialog[None]):
    """Compares the parsers of `workspace` on the gold of `current`, the initial baseline."""

    DEFAULT_CSS = """
    ParserComparisonDialog > Vertical { width: 100; }
    ParserComparisonDialog DataTable {
        height: auto; max-height: 60vh; margin: 1 0; background: $surface;
    }
    """
    BINDINGS = [
        Binding(
            "enter", "set_baseline", "Test against this parser", id="compare.against", priority=True
        ),
        create_binding(
            "space", "toggle_parser", "compare.include", "Include or exclude this parser"
        ),
        create_binding("n", "toggle_n_best", "compare.n-best", "1-best or n-best"),
    ]
    KEY_HINTS = (
        ("enter", "test against", "set_baseline"),
        ("space", "include", "toggle_parser"),
        ("n", "n-best", "toggle_n_best"),
        ("esc", "close", "close_dialog(None)"),
    )

    def __init__(self, workspace: Workspace, current: ParserInspection) -> None:
        super().__init__("Compare parsers")
        self.workspace = workspace
        self.current = current
        self.baseline = current.name
        self.n_best = False
        self.parsers: dict[str, ParserInspection] = {}
        self.included: set[str] = set()
        self.summary = Static("Scoring…", markup=False)
        self.table = _ComparisonTable(cursor_type="row", cursor_foreground_priority="css")

    def compose_body(self) -> ComposeResult:
        yield self.summary
        yield self.table
        yield Static(
            f"± is half the 95% interval. * marks p < {ALPHA} in a paired permutation test, "
            "Bonferroni-corrected. Runs chose their checkpoints on their "
            "dev words, so their scores are slightly optimistic.",
            classes="hint",
        )

    def on_mount(self) -> None:
        self._load_parsers(self.current)

    @work
    async def _load_parsers(self, current: ParserInspection) -> None:
        """Load every parser, and include each one that leaves the shared word set non-empty."""
        self.parsers[current.name] = current
        for name in list_parser_names(self.workspace):
            if name not in self.parsers:
                with self.app.report_errors():
                    self.parsers[name] = await run_in_daemon_thread(
                        partial(ParserInspection.load_parser, self.workspace, name, current.gold)
                    )
        for name in self.parsers:
            if list_shared_words(self.parsers[candidate] for candidate in {*self.included, name}):
                self.included.add(name)
        self._score_parsers()

    @work(exclusive=True, group="score")
    async def _score_parsers(self) -> None:
        names = [name for name in self.parsers if name in self.included]
        if self.baseline not in names:
            self.baseline = next(iter(names), "")
        self.summary.update("Scoring…")
        baseline, words = self.baseline, list_shared_words(self.parsers[name] for name in names)
        for name in names:  # exclude a word if any parser's senses differ from the gold senses
            words = [
                normalize_form(outcome.form)
                for outcome in await self.parsers[name].compute_outcomes(words)
            ]
        outcomes = {name: await self.parsers[name].compute_outcomes(words) for name in names}
        scores = {
            name: [
                outcome.n_best if self.n_best else outcome.one_best for outcome in parser_outcomes
            ]
            for name, parser_outcomes in outcomes.items()
        }
        test_results = await run_in_daemon_thread(lambda: list(compare_systems(scores, baseline)))
        tests = {(d.one, d.metric): d for d in test_results}
        rows = {name: [self._render_name_cell("☐", name)] for name in self.parsers}
        for name in names:
            rows[name] = [self._render_name_cell("◆" if name == baseline else "☑", name)]
            metric_estimates = await run_in_daemon_thread(partial(estimate_metrics, scores[name]))
            for metric, (value, interval) in metric_estimates.items():
                rows[name].append(_render_metric_cell(value, interval, tests.get((name, metric))))
        summary = (
            f"{'n-best' if self.n_best else '1-best'} against {self.current.gold.name}, on "
            f"{format_count(len(words), 'word')} that these parsers share and none trained on. "
            f"Differences are from ◆ {baseline}."
            if words
            else f"These parsers share no held-out word that {self.current.gold.name} has."
        )
        self._show_table(sanitize_line(summary), rows)

    def _render_name_cell(self, symbol: str, name: str) -> Text:
        cell = Text(sanitize_line(f"{symbol} {name}"))
        cell.truncate(self.table.size.width - _METRICS_WIDTH, overflow="ellipsis")
        return cell

    def _show_table(self, summary: str, rows: dict[str, list[Text]]) -> None:
        cursor = self.table.cursor_row
        self.summary.update(summary)
        self.table.clear(columns=True)
        self.table.add_columns("parser", *map(str.upper, METRICS))
        for cells in rows.values():
            self.table.add_row(*cells, *[Text()] * (4 - len(cells)), height=None)
        self.table.move_cursor(row=cursor)

    def on_data_table_row_selected(self) -> None:
        self.action_set_baseline()

    def action_set_baseline(self) -> None:
        if self.table.row_count:
            self.baseline = list(self.parsers)[self.table.cursor_row]
            self.included.add(self.baseline)
            self._score_parsers()

    def action_toggle_parser(self) -> None:
        if self.table.row_count:
            self.included ^= {list(self.parsers)[self.table.cursor_row]}
            self._score_parsers()

    def action_toggle_n_best(self) -> None:
        self.n_best = not self.n_best
        self._score_parsers()


def _render_metric_cell(
    value: float | None, interval: tuple[float, float] | None, test: SystemDifference | None
) -> Text:
    if value is None:
        return Text("–")
    cell = Text(f"{100 * value:.1f}")
    if interval:
        cell.append(f" ±{50 * (interval[1] - interval[0]):.1f}", "dim")
    if test:
        marker, style = ("*", "bold") if test.significant else (" ", "")
        p_text = "<.001" if test.p < 0.001 else "=" + f"{test.p:.3f}".lstrip("0")[:4]
        cell.append(f"\n{100 * test.gain:+.1f}{marker} p{p_text}", style)
    return cell
