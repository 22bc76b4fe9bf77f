"""State shared by the two agreement screens: the report and the adjudication decisions."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from chainkit.evaluation.agreement.raters import RaterPanel
from chainkit.evaluation.agreement.report import measure_agreement
from chainkit.evaluation.agreement.word_comparison import RaterReading, WordAgreement
from chainkit.project import adjudication
from chainkit.project.names import ADJUDICATED
from chainkit.sources.names import SAMPLE, STUDY
from chainkit.text import normalize_form
from chainkit.workspace import Workspace

ADJUDICATED_MARK, REVISED_MARK = "✓", "↻"
_EXAMPLE_DATA_WARNING = (
    "These readings are examples, not your annotators' work. Your decisions are still saved in "
    "your project's source `adjudicated`, and stay in its history."
)

PanelFactory = Callable[[Workspace], RaterPanel]


class ReadingColumn(NamedTuple):
    """A reading on the side-by-side screen, and whether the word's decision keeps it."""

    reading: RaterReading
    is_kept: bool


class AgreementReview:
    """The agreement report for the raters of `panel_factory`, and the decisions in `workspace`.

    Construction is slow for many words, so call it off the UI thread.
    """

    def __init__(self, workspace: Workspace, panel_factory: PanelFactory) -> None:
        self.workspace = workspace
        self._submission_count = adjudication.count_submissions(workspace.project)
        self.report = measure_agreement(panel_factory(workspace))
        name_prefixes = {rater.name.partition(":")[0] for rater in self.report.panel.raters}
        self.warning = _EXAMPLE_DATA_WARNING if name_prefixes <= {STUDY, SAMPLE} else ""
        """Text to confirm before the first decision. Empty if no confirmation is needed."""
        self.decisions = adjudication.load_decisions(workspace.project)
        # A word with a single rater cannot be compared.
        self.comparisons = [
            comparison for comparison in self.report.cases if not comparison.has_one_rater
        ]
        self.index_by_form = {
            normalize_form(c.form): index
            for index, c in reversed(list(enumerate(self.comparisons)))
        }
        self.index_by_form |= {
            c.form: index for index, c in reversed(list(enumerate(self.comparisons)))
        }

    @property
    def is_outdated(self) -> bool:
        """Whether the project's submissions have changed since the report was computed."""
        return adjudication.count_submissions(self.workspace.project) != self._submission_count

    def find_index(self, form: str | None) -> int | None:
        """Return the index of `form` in `comparisons`. An exact match precedes a normalized one."""
        return (
            self.index_by_form.get(form, self.index_by_form.get(normalize_form(form)))
            if form
            else None
        )

    def get_mark(self, comparison: WordAgreement) -> str:
        """Return the adjudication mark of `comparison`, or "" if it has no decision."""
        if (decision := self.decisions.get(comparison.form)) is None:
            return ""
        return ADJUDICATED_MARK if decision.is_current else REVISED_MARK

    def format_progress(self) -> str:
        """Format the adjudicated and total word counts."""
        adjudicated_count = (
            sum(self.get_mark(comparison) == ADJUDICATED_MARK for comparison in self.comparisons)
            if self.decisions
            else 0
        )
        return f"{adjudicated_count:,}/{len(self.comparisons):,} decided"

    def find_next_undecided(self, current_index: int) -> int | None:
        """Return the index of the first undecided word after `current_index`, wrapping around."""
        indices = [
            *range(current_index + 1, len(self.comparisons)),
            *range(min(current_index + 1, len(self.comparisons))),
        ]
        return next(
            (
                index
                for index in indices
                if self.get_mark(self.comparisons[index]) != ADJUDICATED_MARK
            ),
            None,
        )

    def get_columns(self, comparison: WordAgreement) -> list[ReadingColumn]:
        """Return the raters' readings in `comparison`, then any other kept readings."""
        if (decision := self.decisions.get(comparison.form)) is None:
            return [ReadingColumn(reading, False) for reading in comparison.readings]
        rater_columns = [
            ReadingColumn(reading, decision.has_reading(reading.word))
            for reading in comparison.readings
        ]
        extra_words = decision.get_readings_except([word for _, word in comparison.readings])
        return rater_columns + [
            ReadingColumn(RaterReading(ADJUDICATED, word), True) for word in extra_words
        ]

    def record_decision(
        self, comparison: WordAgreement, kept_readings: Sequence[RaterReading]
    ) -> None:
        """Save the decision to keep `kept_readings` for `comparison`."""
        project, adjudicator = self.workspace.project, self.workspace.annotator
        self.decisions[comparison.form] = adjudication.record_decision(
            project, comparison, kept_readings, adjudicator
        )

    def withdraw_decision(self, comparison: WordAgreement) -> None:
        """Withdraw the decision on `comparison`."""
        adjudication.withdraw_decision(
            self.workspace.project, comparison.form, self.workspace.annotator
        )
        del self.decisions[comparison.form]
