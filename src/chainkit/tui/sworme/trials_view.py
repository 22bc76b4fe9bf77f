"""The Trials view: a run's held-out sentences, each with its ranked candidates."""

from collections import Counter
from functools import partial

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal

from chainkit.drawing.styled_text import Line, Span
from chainkit.errors import ChainkitError
from chainkit.runs import display
from chainkit.runs.run import open_run
from chainkit.tasks.sworme.config import KIND
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.trials import RankedTrial
from chainkit.text import format_count, normalize_form, sanitize_line
from chainkit.tui.background import run_in_daemon_thread
from chainkit.tui.keymap import create_binding, create_movement_bindings
from chainkit.tui.runs.form import open_run_form
from chainkit.tui.sworme import lists
from chainkit.tui.sworme.candidate_list import (
    HIGHLIGHT_MARK,
    CandidateList,
    render_rank_change,
    render_token_cell,
)
from chainkit.tui.sworme.run_monitor import RunSnapshot, TrialFilters, TrialKey
from chainkit.tui.sworme.trial_panes import RunPane, TrialSentence
from chainkit.tui.sworme.view import SwormeView
from chainkit.tui.widgets.dialogs import Choice, PickerDialog
from chainkit.tui.widgets.line_list import LineList
from chainkit.tui.widgets.run_picker import create_run_picker

POLL_INTERVAL_SECONDS = 0.5
LOADING_MESSAGE = "Reading the trials…"


class TrialsView(SwormeView):
    """Shows the trials of one or two runs, and reloads them after each evaluation."""

    NAME = "Trials"
    HELP_TEXT = (
        "A held-out word is split into two tokens, one for each meta-sense, such as chicken·anm "
        "and chicken·fod. In a trial each candidate is substituted for one of them, and the other, "
        f"its sibling {HIGHLIGHT_MARK}, should come nearest. A shorter bar is nearer. ▲ and ▼ "
        "count the ranks moved since the previous evaluation. P@1 is the fraction of siblings "
        "ranked first."
    )
    DEFAULT_CSS = """
    TrialsView TrialSentence { height: 4; }
    TrialsView #trials { width: 25; }
    TrialsView RunPane { width: 1fr; }
    """
    BINDINGS = [
        create_binding(
            "slash", "choose_word", "trials.word", "List the trials of one word", "Word"
        ),
        create_binding(
            "a",
            "choose_alternation",
            "trials.alternation",
            "List the trials of one alternation",
            "Alternation",
        ),
        create_binding(
            "m", "toggle_errors", "trials.misses", "Toggle listing only the misses", "Misses"
        ),
        create_binding("escape", "clear_filters", "trials.unfilter", "Clear the filters", "All"),
        create_binding("r", "choose_run", "trials.run", "Choose the run", "Run"),
        create_binding(
            "c", "choose_second_run", "trials.compare", "Compare with a second run", "Compare"
        ),
        create_binding(
            "s",
            "toggle_sibling",
            "trials.sibling",
            "Move to the sibling, or back to the top",
            "Sibling",
        ),
        create_binding(
            "o", "toggle_order", "trials.order", "Order the trials by rank or by word", "Order"
        ),
        create_binding(
            "t", "toggle_split", "trials.role", "Switch between validation and test words", "Test"
        ),
        create_binding("b", "browse_word", "trials.browse", "See the word in Browse", "Browse"),
        create_binding("n", "create_run", "trials.new", "Start a SWORME run", "New"),
        *create_movement_bindings(
            "Between the trials and their rankings",
            ("left", "app.focus_previous", "trials.left"),
            ("right,enter", "app.focus_next", "trials.right"),
        ),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.sentence = TrialSentence()
        self.trial_list = LineList(self._render_header, self._render_trial, id="trials")
        self.trial_list.cursor_marker = self.trial_list.cursor_marker.strip()
        self.run_panes = [RunPane("first-run"), RunPane("second-run")]
        self.snapshots: list[RunSnapshot] = []
        """The selected run, then the comparison run if there is one."""
        self.filters = TrialFilters()
        self.sort_by_rank = False
        self._displayed_snapshots: list[RunSnapshot] = []
        self._is_reloading = False
        self._word: str | None = None

    def compose_body(self) -> ComposeResult:
        yield self.sentence
        yield Horizontal(self.trial_list, *self.run_panes)

    def on_mount(self) -> None:
        self._poll_timer = self.set_interval(POLL_INTERVAL_SECONDS, self.poll_runs, pause=True)

    def activate_view(self) -> None:
        if self.has_meta_senses():
            if not self.is_content_visible:
                self.show_notice().show_spinner(LOADING_MESSAGE)
            self._poll_timer.resume()
            self.poll_runs()
            self._sync_current_word()

    def deactivate_view(self) -> None:
        self._poll_timer.pause()

    # Monitoring runs

    def monitor_runs(self, *names: str | None, role: Role | None = None) -> None:
        """Monitor the runs `names` on the split `role`. None keeps the current split.

        Empty and duplicate names are ignored.
        """
        role = role or (self.snapshots[0].role if self.snapshots else Role.VALIDATION)
        cached_snapshots = {
            snapshot.run.name: snapshot for snapshot in self.snapshots if snapshot.role is role
        }
        with self.app.report_errors():
            self.snapshots = [
                cached_snapshots.get(name)
                or RunSnapshot(open_run(self.workspace.project, name, KIND), role)
                for name in dict.fromkeys(filter(None, names))
            ]
        self.set_status_text("reading…")
        if self.snapshots and not self.is_content_visible:
            self.show_notice().show_spinner(LOADING_MESSAGE)
        self.poll_runs()

    def poll_runs(self) -> None:
        """Start a reload of the snapshots, unless one is in progress."""
        if not self._is_reloading:
            self._is_reloading = True
            self._reload_snapshots()

    @work(group="look")
    async def _reload_snapshots(self) -> None:
        requested = None
        while requested is not self.snapshots:  # the selection may change during a read
            requested = self.snapshots
            try:
                reloaded = await run_in_daemon_thread(partial(self._read_snapshots, requested))
            except ChainkitError as error:
                self._displayed_snapshots = []
                self._update_status_text()
                self.show_notice().show_error(
                    error, f"Press `{self.app.keymap['trials.run']}` for another run."
                )
            else:
                if requested is self.snapshots:
                    requested = self.snapshots = reloaded
                    self._show_snapshots()
        self._is_reloading = False

    def _read_snapshots(self, snapshots: list[RunSnapshot]) -> list[RunSnapshot]:
        """Reload `snapshots`. If none of their directories exists, use the newest run."""
        existing = [snapshot for snapshot in snapshots if snapshot.run.directory.exists()]
        selected = existing or [
            RunSnapshot(run, Role.VALIDATION) for run in self.list_sworme_runs()[:1]
        ]
        return [snapshot.load_latest() for snapshot in selected]

    def _show_snapshots(self) -> None:
        self._update_status_text()
        if not self.snapshots:
            self._displayed_snapshots = []
            self.show_notice().show_message(
                "No SWORME run yet",
                "In a trial, a model must identify, among 100, a word that it has seen\n"
                "only in another meaning. You can watch the ranks move as it trains.",
                f"Press `{self.app.keymap['trials.new']}` to train one, or type in a shell:",
                "`chainkit sworme train --preset tiny --detach`",
            )
        elif not (first := self.snapshots[0]).trials:
            self._displayed_snapshots = []
            heading = sanitize_line(f"{first.run.name} has no {first.role} trials")
            self.show_notice().show_message(
                heading, first.empty_reason, display.render_status(first.run, first.status).plain
            )
        elif list(map(id, self.snapshots)) != list(map(id, self._displayed_snapshots)):
            self._displayed_snapshots = self.snapshots
            self.show_content(self.trial_list)
            self._update_trial_list()
            self._sync_current_word()

    def _update_status_text(self) -> None:
        roles = [f"{snapshot.role} words" for snapshot in self.snapshots[:1]]
        self.set_status_text(" · ".join(filter(None, [*roles, str(self.filters)])))

    # The lists

    @property
    def trial(self) -> RankedTrial | None:
        return (
            self._displayed_snapshots[0].trials.get(self.trial_list.current_item)
            if self.trial_list.current_item
            else None
        )

    def _update_trial_list(self, reset_cursor: bool = False) -> None:
        current = None if reset_cursor else self.trial_list.current_item
        if keys := self.filters.list_keys(self._displayed_snapshots, self.sort_by_rank):
            fallback_index = 0 if reset_cursor else self.trial_list.cursor
            self.trial_list.show_items(
                keys, keys.index(current) if current in keys else fallback_index
            )
        else:
            self.trial_list.show_empty_state("No trial matches the filters.")
        self.trial_list.border_title = format_count(len(keys), "trial")
        self.trial_list.border_subtitle = "by rank" if self.sort_by_rank else "by word"
        self._update_status_text()
        self.run_panes[1].display = len(self._displayed_snapshots) > 1
        if self.screen.focused is self.run_panes[1] and len(self._displayed_snapshots) < 2:
            self.restore_focus(self.trial_list)
        for pane, snapshot in zip(self.run_panes, self._displayed_snapshots, strict=False):
            pane.show_run_summary(snapshot, self.filters)
        self._show_trial()
        self.refresh_bindings()

    def _show_trial(self) -> None:
        self.sentence.show_trial(self.trial)
        for pane, snapshot in zip(self.run_panes, self._displayed_snapshots, strict=False):
            pane.show_trial(snapshot, self.trial_list.current_item)

    def _render_header(self, width: int) -> Line:
        ranks = "1st 2nd " if len(self._displayed_snapshots) > 1 else f"  {HIGHLIGHT_MARK} rank"
        return [Span("target".ljust(width - len(ranks)) + ranks, "muted")]

    def _render_trial(self, key: TrialKey, width: int) -> Line:
        trials = [snapshot.trials.get(key) for snapshot in self._displayed_snapshots]
        ranks = [
            Span(f"{trial.rank:>3} ", "mark bold" * (trial.rank == 1)) if trial else Span("  – ")
            for trial in trials
        ]
        if len(trials) == 1 and (only_trial := trials[0]):
            ranks.append(
                render_rank_change((only_trial.rank_before or only_trial.rank) - only_trial.rank)
            )
        return [*render_token_cell(key[1], key[2], width - 8), *ranks]

    def _sync_current_word(self) -> None:
        if self._displayed_snapshots and self.app.word and self.app.word != self._word:
            self._word = self.app.word
            words = [word for _, word, _ in self.trial_list.items]
            if normalize_form(self._word) in words:
                self.trial_list.set_cursor(words.index(normalize_form(self._word)))
                self._show_trial()

    def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        if not self.is_content_visible:
            return
        if event.line_list is self.trial_list:
            self._show_trial()
            if (trial := self.trial) and self.workspace.lexicon.get_word(trial.target.word):
                self.app.word = self._word = trial.target.word
        elif isinstance(event.line_list, CandidateList) and (
            candidate := event.line_list.current_item
        ):
            for pane in self.run_panes:
                pane.select_candidate(candidate.key)

    # Actions

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("toggle_sibling", "browse_word"):
            return self.is_content_visible and self.trial is not None
        if action == "clear_filters":
            return self.is_content_visible and any(self.filters)
        if action == "create_run":
            return self.workspace.uses_wordnet
        if action == "choose_run":
            return self.is_content_visible or bool(self.list_sworme_runs())
        if action == "toggle_split":
            return bool(self.snapshots)
        return self.is_content_visible or action not in (
            "choose_word",
            "choose_alternation",
            "toggle_errors",
            "choose_second_run",
            "toggle_order",
        )

    def _set_filters(self, filters: TrialFilters) -> None:
        self.filters = filters
        if self._displayed_snapshots:
            self._update_trial_list(reset_cursor=any(filters))

    def action_choose_word(self) -> None:
        targets = [trial.target for trial in self._displayed_snapshots[0].trials.values()]
        descriptions = dict(sorted((target.word, target.alternation) for target in targets))
        picker = _create_filter_picker(
            "word", descriptions, self.filters.word or normalize_form(self.app.word or "")
        )
        self.app.show_dialog(
            picker, lambda word: self._set_filters(TrialFilters(word, "", self.filters.errors_only))
        )

    def action_choose_alternation(self) -> None:
        trial_counts = Counter(
            trial.target.alternation for trial in self._displayed_snapshots[0].trials.values()
        )
        descriptions = {
            name: f"{lists.format_alternation_names(name)} · {format_count(trial_count, 'trial')}"
            for name, trial_count in trial_counts.most_common()
        }
        picker = _create_filter_picker("alternation", descriptions, self.filters.alternation)
        self.app.show_dialog(
            picker, lambda name: self._set_filters(TrialFilters("", name, self.filters.errors_only))
        )

    def action_toggle_errors(self) -> None:
        self._set_filters(self.filters._replace(errors_only=not self.filters.errors_only))

    def action_clear_filters(self) -> None:
        self._set_filters(TrialFilters())

    def action_toggle_order(self) -> None:
        self.sort_by_rank = not self.sort_by_rank
        self._update_trial_list(reset_cursor=True)

    def action_toggle_sibling(self) -> None:
        for pane in self.run_panes:
            pane.toggle_sibling()

    def action_toggle_split(self) -> None:
        other_role = Role.TEST if self.snapshots[0].role is Role.VALIDATION else Role.VALIDATION
        self.monitor_runs(*(snapshot.run.name for snapshot in self.snapshots), role=other_role)

    def action_choose_run(self) -> None:
        run_names = [snapshot.run.name for snapshot in self._displayed_snapshots]
        picker = create_run_picker(
            "Which run?", self.list_sworme_runs(), next(iter(run_names), None)
        )
        self.app.show_dialog(picker, lambda name: self.monitor_runs(name, *run_names[1:]))

    def action_choose_second_run(self) -> None:
        first_name, *other_names = (snapshot.run.name for snapshot in self.snapshots)
        runs = [run for run in self.list_sworme_runs() if run.name != first_name]
        if not runs:
            hint = f"Press {self.app.keymap['trials.new']} to start one."
            raise ChainkitError("There is no other SWORME run", hint)
        picker = create_run_picker(
            f"Which run to compare with {first_name}?", runs, None, "none" if other_names else ""
        )
        self.app.show_dialog(picker, partial(self.monitor_runs, first_name))

    def action_browse_word(self) -> None:
        assert self.trial
        self._word = self.workspace.resolve_word(self.trial.target.word)
        self.app.switch_page("browse", self._word)

    def action_create_run(self) -> None:
        open_run_form(self.app, KIND, lambda name: self.monitor_runs(name, role=Role.VALIDATION))


def _create_filter_picker(
    filter_name: str, descriptions: dict[str, str], current: str
) -> PickerDialog:
    choices = [
        Choice(name, Text.assemble(sanitize_line(name), (f"  {sanitize_line(description)}", "dim")))
        for name, description in descriptions.items()
    ]
    return PickerDialog(
        f"Which {filter_name}?", [Choice("", Text(f"any {filter_name}")), *choices], current=current
    )
