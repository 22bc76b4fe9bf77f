"""The list of words, in descending order of disagreement."""

from chainkit.drawing.agreement import format_disagreement
from chainkit.drawing.styled_text import Line, Span
from chainkit.evaluation.agreement.word_comparison import WordAgreement
from chainkit.text import sanitize_line
from chainkit.tui.agreement.review import ADJUDICATED_MARK, AgreementReview
from chainkit.tui.widgets.line_list import LineList
from chainkit.tui.widgets.rows import fit_to_width

MAX_WORD_WIDTH = 26
_CAUSE_WIDTH, _FRACTION_WIDTH, _MARK_WIDTH = 13, 7, 2


class DisagreementList(LineList[WordAgreement]):
    """One row per word: its adjudication mark, disagreement and cause."""

    review: AgreementReview | None = None

    def __init__(self) -> None:
        super().__init__(_render_header, self._render_comparison, id="words")
        self.border_title = "words"

    def show_review(self, review: AgreementReview | None) -> None:
        """List the words of `review`, or clear the list if it is None."""
        self.review = review
        self.show_items(review.comparisons if review else ())

    def _render_comparison(self, comparison: WordAgreement, width: int) -> Line:
        assert self.review is not None
        mark = self.review.get_mark(comparison)
        line = [
            *fit_to_width(
                [Span(mark, "kept" if mark == ADJUDICATED_MARK else "mark")], _MARK_WIDTH
            ),
            *fit_to_width([Span(sanitize_line(comparison.form))], _get_word_width(width)),
            Span(f"{format_disagreement(comparison):>{_FRACTION_WIDTH - 1}} "),
            Span(comparison.status_text, "" if comparison.cause else "muted"),
        ]
        if comparison.exclusion_reason and comparison.structures:
            line.append(Span(f" ({comparison.exclusion_reason.short_description})", "muted"))
        if self.review.report.panel.is_intra_annotator:
            line.append(Span(f" · {sanitize_line(comparison.readings[0].rater)}", "muted"))
        return fit_to_width(line, width + 1)


def _render_header(width: int) -> Line:
    word = fit_to_width([Span("  word", "bold")], _MARK_WIDTH + _get_word_width(width))
    return [*word, Span("differ cause", "bold")]


def _get_word_width(width: int) -> int:
    return max(
        8, min(MAX_WORD_WIDTH, width // 3, width - _CAUSE_WIDTH - _FRACTION_WIDTH - _MARK_WIDTH)
    )
