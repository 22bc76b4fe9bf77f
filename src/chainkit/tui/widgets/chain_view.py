"""A word's chains, as a diagram that adapts to the widget's size or as an outline."""

from collections.abc import Mapping
from itertools import groupby

from textual.events import Click
from textual.geometry import Region
from textual.message import Message
from textual.reactive import var

from chainkit.chains.label_names import PAPER_NAMES, LabelNames
from chainkit.chains.model import Word
from chainkit.drawing.diagram import Diagram
from chainkit.drawing.outline import OutlineDetail, render_outline
from chainkit.drawing.styled_text import Line, measure_width
from chainkit.tui.widgets.lines_view import LinesView


class ChainView(LinesView):
    """Renders a word's chains, as an outline if `as_outline` is set."""

    as_outline = var(False, init=False)

    class Selected(Message):
        """Posted when the user clicks the sense `sense_id` in `view`."""

        def __init__(self, view: "ChainView", sense_id: str) -> None:
            super().__init__()
            self.view = view
            self.sense_id = sense_id

        @property
        def control(self) -> "ChainView":
            return self.view

    word: Word | None = None
    selected_id: str | None = None
    terms: LabelNames = PAPER_NAMES
    marks: Mapping[str, str] = {}
    detail: OutlineDetail = "definitions"
    """The level of detail for each sense in the outline."""
    lines: list[Line] = []
    _diagram: Diagram | None = None
    _diagram_arguments: object = None

    def show_word(
        self,
        word: Word | None,
        selected_id: str | None = None,
        terms: LabelNames = PAPER_NAMES,
        marks: Mapping[str, str] | None = None,
    ) -> None:
        """Display `word`, or nothing if it is None.

        Args:
            word: The reading to render.
            selected_id: The id of the sense to highlight and scroll to.
            terms: The label names to use.
            marks: A short symbol, such as ≠ or ✓, to show beside each of these sense ids.
        """
        if word is None or self.word is None or word.form != self.word.form:
            self.scroll_to(y=0, animate=False, immediate=True)
        self.word, self.selected_id, self.terms, self.marks = (
            word,
            selected_id,
            terms,
            dict(marks or {}),
        )
        self.refresh_content()

    def watch_as_outline(self) -> None:
        self.refresh_content()

    def refresh_content(self) -> None:
        super().refresh_content()
        if region := self.get_sense_regions().get(self.selected_id or ""):
            self.reveal_region(region)

    def prepare_lines(self, width: int) -> int:
        if self.word is None:
            self.lines = []
        elif self.as_outline:
            self.lines = render_outline(
                self.word, width, self.selected_id, self.terms, self.marks, self.detail
            )
        else:
            height = self.app.size.height if self.has_auto_height else self.size.height
            arguments = (self.word, width, height, self.terms, self.marks)
            if self._diagram is None or arguments != self._diagram_arguments:
                self._diagram, self._diagram_arguments = Diagram(*arguments), arguments
            self.lines = self._diagram.render_lines(self.selected_id)
        return len(self.lines)

    def get_line(self, row: int) -> Line:
        return self.lines[row]

    def get_sense_regions(self) -> dict[str, Region]:
        """Return the region that each rendered sense occupies, by sense id."""
        regions: dict[str, Region] = {}
        for y, line in enumerate(self.lines[: self.virtual_size.height]):  # 0 at zero width
            x = 0
            for sense_id, spans in groupby(line, key=lambda span: span.sense):
                span_region = Region(x, y, measure_width(spans), 1)
                if sense_id is not None:
                    regions[sense_id] = regions.get(sense_id, span_region).union(span_region)
                x = span_region.right
        return regions

    def on_click(self, event: Click) -> None:
        if (position := self.get_mouse_position(event)) is not None:
            for sense_id, region in self.get_sense_regions().items():
                if region.contains_point(position):
                    self.post_message(self.Selected(self, sense_id))
