"""The editor's hint panes: the effect of each label key, and the status line."""

from chainkit.chains.model import Label
from chainkit.chains.rules import RuleCode
from chainkit.drawing.captions import get_gloss
from chainkit.drawing.styled_text import Line, Span, truncate_line
from chainkit.text import sanitize_line
from chainkit.tui.annotate.messages import Proceed, RunSenseBinding
from chainkit.tui.annotate.pane import EditorPane, PaneRow

_MISSING_ITEM_NAMES = {
    RuleCode.NO_LABEL: "label",
    RuleCode.NO_PARENT: "parent",
    RuleCode.NO_SLIPPAGE: "slippage",
    RuleCode.UNJUDGED_FEATURE: "slippage",
    RuleCode.NO_DEFINITION: "own definition",
}


class LabelPrompt(EditorPane):
    """Shows the label and the parent that each label key would assign to the current sense."""

    DEFAULT_CSS = """
    LabelPrompt { height: 4; padding-left: 1; }
    """

    def build_rows(self, width: int) -> list[PaneRow]:
        state, sense = self.state, self.state.sense
        if sense.is_metaphor_half:
            explanation = f"Half {sense.id} is always a metaphor of {sense.parent}."
            hints = self.render_key_hint("annotate.slippage", "its slippage")
            hints += self.render_key_hint("annotate.split", "merge the halves")
            return [PaneRow([Span(explanation)]), PaneRow(hints)]
        label_hints: Line = [Span(f"Sense {sanitize_line(sense.id)} is  ")]
        for label in Label:
            parent = None if label is Label.PROTOTYPE else state.get_parent_for_label(label)
            if label is Label.PROTOTYPE or parent:
                description = state.terms.get_name(label) + (
                    f" of {sanitize_line(parent)}" if parent else ""
                )
                label_hints += self.render_key_hint(f"annotate.{label}", description, label)
        label_hints += self.render_key_hint("annotate.unknown", "unknown")[:2]
        return [
            PaneRow(truncate_line(label_hints, width)),
            PaneRow(truncate_line(self._render_parent_line(), width)),
        ]

    def _render_parent_line(self) -> Line:
        state = self.state
        if chosen_parent := state.word.find_sense(state.chosen_parent):
            return [
                Span(f"Parent {sanitize_line(chosen_parent.id)}: ", "bold mark"),
                Span(get_gloss(chosen_parent)),
            ]
        if state.get_parent_for_label(Label.METAPHOR) is None:
            return [Span("No other sense can be its parent.", "muted")]
        virtual_hint = " (0 for virtual)" if any(s.virtual for s in state.word.senses) else ""
        return [
            Span(f"For another parent, first type its number{virtual_hint}, or   ", "muted"),
            *self.render_key_hint("annotate.pick_parent", "pick it"),
        ]

    async def handle_click(self, target: str) -> None:
        self.post_message(RunSenseBinding(target))


class StatusLine(EditorPane):
    """Shows the result of the last key, and the items that the word still lacks."""

    DEFAULT_CSS = """
    StatusLine { height: 1; padding-left: 1; }
    """

    _status = ""

    def set_status(self, status: str) -> None:
        """Show `status` until the next cursor movement or edit."""
        self._status = status
        self.refresh_content()

    def build_rows(self, width: int) -> list[PaneRow]:
        sense_ids_by_item: dict[str, dict[str, None]] = {}
        for finding in self.state.findings:
            sense_ids_by_item.setdefault(_MISSING_ITEM_NAMES.get(finding.code, "correction"), {})[
                finding.sense or ""
            ] = None
        parts = [
            f"{item} of {', '.join(sense_ids)}" for item, sense_ids in sense_ids_by_item.items()
        ]
        if parts:
            line = [Span("Missing: ", "bold mark"), Span(sanitize_line(" · ".join(parts)))]
        else:
            binding_id = "annotate.proceed" if self.state.cursor.row is None else "feature.accept"
            key = self.app.keymap[binding_id]
            condition = "" if self.state.cursor.row is None else " on an empty line"
            line = [Span("✓ Complete. ", "bold kept"), Span(f"{key}{condition} submits it.")]
        line = [span._replace(sense="proceed") for span in line]
        status_spans = [Span(f"{sanitize_line(self._status)}.  ", "italic")] if self._status else []
        return [PaneRow(truncate_line(status_spans + line, width))]

    async def handle_click(self, target: str) -> None:
        self.post_message(Proceed())
