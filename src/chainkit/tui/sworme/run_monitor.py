"""Snapshots of a run's ranked trials, reloaded after each evaluation, and their filters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from chainkit.runs.events import RunStatus
from chainkit.runs.run import Run
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.trials import RankedTrial, get_ranking_path, read_ranking
from chainkit.tui.sworme.candidate_list import HIGHLIGHT_MARK, CandidateRow

TrialKey = tuple[int, str, str]


def get_trial_key(trial: RankedTrial) -> TrialKey:
    """Return a key for `trial` that is equal across runs on one dataset, and rarely across
    datasets.
    """
    return trial.usage.index, trial.target.word, trial.target.meta_sense


@dataclass(frozen=True)
class RunSnapshot:
    """The status of `run` and its ranked trials for the split `role`, at one point in time."""

    run: Run
    role: Role
    status: RunStatus = RunStatus.WAITING
    version: int | None = None
    trials: dict[TrialKey, RankedTrial] = field(default_factory=dict)
    previous_trials: dict[TrialKey, RankedTrial] = field(default_factory=dict)
    """The trials of the previously loaded evaluation."""
    rank_histories: dict[TrialKey, tuple[int, ...]] = field(default_factory=dict)
    """The sibling's rank in each loaded evaluation."""

    def load_latest(self) -> "RunSnapshot":
        """Return an up-to-date snapshot, or `self` if nothing has changed."""
        status, path = self.run.get_status(), get_ranking_path(self.run, self.role)
        version = path.stat().st_mtime_ns if path.exists() else None
        if version == self.version:
            return self if status is self.status else replace(self, status=status)
        if (ranking := read_ranking(self.run, self.role)) is None:
            return RunSnapshot(self.run, self.role, status)
        trials = {get_trial_key(trial): trial for trial in ranking.trials}
        rank_histories = {
            key: self._extend_rank_history(key, trial) for key, trial in trials.items()
        }
        return RunSnapshot(
            self.run, self.role, status, version, trials, self.trials, rank_histories
        )

    def _extend_rank_history(self, key: TrialKey, trial: RankedTrial) -> tuple[int, ...]:
        previous_ranks = self.rank_histories.get(key) or filter(None, [trial.rank_before])
        return (*previous_ranks, trial.rank)

    @property
    def empty_reason(self) -> str:
        if self.status is RunStatus.FINISHED:
            return "The run saved none."
        timing = "when the run finishes" if self.role is Role.TEST else "after the first evaluation"
        return f"They are saved {timing}."


def build_candidate_rows(trial: RankedTrial) -> list[CandidateRow]:
    """Return the ranked candidates of `trial`, with the sibling highlighted."""
    return [
        CandidateRow(
            (token.word_id, token.meta_sense),
            token.word,
            token.meta_sense,
            distance,
            HIGHLIGHT_MARK if rank == trial.rank else " ",
        )
        for rank, (token, distance) in enumerate(
            zip(trial.candidates, trial.distances, strict=True), start=1
        )
    ]


class TrialFilters(NamedTuple):
    """Filters on the trial list. An empty string matches every trial."""

    word: str = ""
    alternation: str = ""
    errors_only: bool = False

    def __str__(self) -> str:
        return " · ".join(filter(None, [self.word, self.alternation, "misses" * self.errors_only]))

    def select_trials(self, trials: Iterable[RankedTrial]) -> list[RankedTrial]:
        """Return the `trials` that match `word` and `alternation`, ignoring `errors_only`."""
        return [
            trial
            for trial in trials
            if self.word in ("", trial.target.word)
            and self.alternation in ("", trial.target.alternation)
        ]

    def list_keys(self, snapshots: Sequence[RunSnapshot], by_rank: bool) -> list[TrialKey]:
        """Return the keys of the matching trials of `snapshots[0]`, sorted by word or `by_rank`.

        A trial is an error if any of `snapshots` does not rank its sibling first.
        """
        trials = self.select_trials(snapshots[0].trials.values())
        trials.sort(key=lambda t: (by_rank and t.rank, t.target.word, t.target.meta_sense))
        return [
            key
            for key in map(get_trial_key, trials)
            if not self.errors_only
            or any(key in f.trials and f.trials[key].rank > 1 for f in snapshots)
        ]
