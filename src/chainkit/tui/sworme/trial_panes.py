"""The panes that show one trial: its sentence, and each run's ranking."""

from rich.text import Text

from chainkit.corpus.usages import POS_NAMES
from chainkit.drawing.styled_text import Line, Span, measure_width
from chainkit.lexicon.meta_senses import format_meta_sense
from chainkit.runs.events import RunStatus
from chainkit.tasks.sworme.metrics import compute_summary_metrics
from chainkit.tasks.sworme.trials import RankedTrial
from chainkit.text import sanitize_line
from chainkit.tui.sworme.candidate_list import HIGHLIGHT_MARK, CandidateList, add_rank_changes
from chainkit.tui.sworme.run_monitor import (
    RunSnapshot,
    TrialFilters,
    TrialKey,
    build_candidate_rows,
)
from chainkit.tui.sworme.target_selection import MarkedSentence

_MIN_WIDTH_FOR_SIBLING_NAME = 44
MISSING_TRIAL_MESSAGE = (
    "This run does not have this trial.\n\n"
    "Runs share their trials if they have the same dataset and seed, and for test words the same α."
)


class TrialSentence(MarkedSentence):
    """Shows a trial's sentence, with the target token in place of its word."""

    def __init__(self) -> None:
        super().__init__(classes="panel")

    def show_trial(self, trial: RankedTrial | None) -> None:
        """Show `trial`, or clear the pane if it is None."""
        if trial is None:
            self.border_title = self.border_subtitle = ""
            self.show_sentence("", 0, 0)
            return
        usage, target = trial.usage, trial.target
        text = usage.text[: usage.start] + str(target) + usage.text[usage.end :]
        self.show_sentence(text, usage.start, usage.start + len(str(target)))
        extension = " → ".join(format_meta_sense(t.meta_sense) for t in (trial.sibling, target))
        self.border_title = Text(
            sanitize_line(f"{target.word} · {POS_NAMES[target.pos]} · {extension}")
        )


class RunPane(CandidateList):
    """Shows one run's ranking of the candidates of the current trial."""

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self._displayed_key: tuple[str, TrialKey | None] | None = None
        self._trial: RankedTrial | None = None
        self._rank_history: tuple[int, ...] = ()

    def show_run_summary(self, snapshot: RunSnapshot, filters: TrialFilters) -> None:
        """Show the name and status of the run of `snapshot`, and its metrics under `filters`."""
        title_parts = [snapshot.run.name]
        if snapshot.status is not RunStatus.FINISHED:
            epochs = [
                f"{e.stage}, epoch {e.epoch:g}" for e in snapshot.run.history.evaluations[-1:]
            ]
            title_parts += [snapshot.status, *epochs]
        self.border_title = Text(sanitize_line(" · ".join(filter(None, title_parts))))
        self.border_subtitle = ""
        if trials := filters.select_trials(snapshot.trials.values()):
            self.border_subtitle = "P@1 {precision:.1%} · MRR {mrr:.2f}".format(
                **compute_summary_metrics(trials)
            )

    def show_trial(self, snapshot: RunSnapshot, key: TrialKey | None) -> None:
        """Show the trial `key` of `snapshot`. A new evaluation of the same trial is animated."""
        previous_key, self._displayed_key = self._displayed_key, (snapshot.run.name, key)
        previous_trial, self._trial = self._trial, snapshot.trials.get(key) if key else None
        if not snapshot.trials:
            self.show_empty_state(
                f"No {snapshot.role} trials. {snapshot.empty_reason}",
                is_loading=snapshot.status.is_alive,
            )
        elif key is None or self._trial is None:
            self.show_empty_state(MISSING_TRIAL_MESSAGE if key else "")
        elif self._trial is not previous_trial:
            candidates = build_candidate_rows(self._trial)
            if key in snapshot.previous_trials:
                candidates = add_rank_changes(
                    candidates, build_candidate_rows(snapshot.previous_trials[key])
                )
            self._rank_history, is_same_trial = (
                snapshot.rank_histories[key],
                self._displayed_key == previous_key,
            )
            self.show_candidates(
                candidates, self.cursor if is_same_trial else 0, animate=is_same_trial
            )

    def render_header(self, width: int) -> Line:
        """Render as many of the sibling's latest ranks as fit, as its row may be out of view."""
        *previous_ranks, current_rank = self._rank_history
        sibling_name = (
            f" {self._trial.sibling}:"
            if self._trial and width >= _MIN_WIDTH_FOR_SIBLING_NAME
            else ""
        )
        prefix, rank_span = (
            Span(sanitize_line(f"{HIGHLIGHT_MARK} sibling{sibling_name}") + " ", "mark"),
            Span(str(current_rank), "mark bold"),
        )
        suffix = Span(f" of {len(self.items)}", "muted")
        available_width, history_text = width - measure_width([prefix, rank_span, suffix]), ""
        while (
            previous_ranks
            and len(extended_text := f"{previous_ranks.pop()} → {history_text}") <= available_width
        ):
            history_text = extended_text
        return [prefix, Span(history_text, "muted"), rank_span, suffix]

    def toggle_sibling(self) -> None:
        """Move the cursor to the sibling, or to the first row if it is already on the sibling."""
        if self._trial:
            sibling_index = self._trial.rank - 1
            self.set_cursor(0 if self.cursor == sibling_index else sibling_index)
