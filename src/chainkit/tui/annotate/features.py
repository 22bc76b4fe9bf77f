"""The panel for entering and judging features. The key that ends a feature sets its verdict."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.suggester import Suggester
from textual.widgets import Input, Static

from chainkit.chains import edits, navigation
from chainkit.chains.model import Verdict, Word
from chainkit.chains.navigation import Cursor
from chainkit.chains.rules import is_same_text
from chainkit.drawing.captions import get_gloss, get_style_role
from chainkit.drawing.slippage import VERDICT_SYMBOLS, build_feature_row
from chainkit.drawing.styled_text import Line, Span, truncate_line
from chainkit.text import sanitize_line
from chainkit.tui.annotate.messages import (
    ApplyEdit,
    MoveCursor,
    Proceed,
    RejectTextEntry,
    RewordFeature,
    ShowStatus,
)
from chainkit.tui.annotate.pane import EditorPane, PaneRow, SelectablePane
from chainkit.tui.annotate.state import EditorState
from chainkit.tui.keymap import create_binding
from chainkit.tui.widgets.lines_view import wrap_with_hanging_indent


class FeatureField(Input):
    """The input for the feature at the cursor of `state`, autocompleted by `suggester`."""

    KEYS_HEADING = "In the feature list"
    BINDINGS = [
        create_binding(keys, action, binding_id, description)
        for keys, action, binding_id, description in [
            (
                "enter",
                "accept_feature",
                "feature.accept",
                "Kept, or modified if you reworded it; on an empty line, continue",
            ),
            ("ctrl+l", "mark_lost", "feature.lose", "The metaphor loses this feature"),
            ("tab", "modify_feature", "feature.modify", "Add this new feature, to be modified"),
            ("down", "move_row(1)", "feature.down", "Next feature"),
            ("up", "move_row(-1)", "feature.up", "Previous feature"),
            (
                "ctrl+r",
                "reword_feature",
                "feature.reword",
                "Reword the feature itself, in the sense that has it",
            ),
            ("ctrl+d", "delete_feature", "feature.delete", "Delete the feature"),
            ("escape,shift+tab", "leave_features", "feature.leave", "Back to the senses"),
        ]
    ]

    def __init__(self, state: EditorState, suggester: Suggester) -> None:
        super().__init__(compact=True, select_on_focus=False, suggester=suggester)
        self.state = state
        self._initial_text = ""
        self._displayed_state: tuple[Word, Cursor] | None = None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("page_up", "page_down")  # PgUp and PgDn switch words

    @property
    def is_modified(self) -> bool:
        return not is_same_text(self.value, self._initial_text)

    @property
    def pending_text(self) -> str:
        """The field's text if it differs from the stored text, otherwise ""."""
        return self.value if self.is_modified and self.value.strip() else ""

    def set_text(self, text: str = "") -> None:
        """Set the field to `text`, or to the stored text if `text` is empty."""
        self.value = text or self._initial_text
        self.cursor_position = len(self.value)

    def refresh_content(self) -> None:
        """Reload the stored text, and reset the field if the word or the cursor has changed."""
        word, cursor = self.state.word, self.state.cursor
        feature = navigation.get_feature_at_cursor(word, cursor)
        judgement = (
            None
            if cursor.in_own_features or not feature
            else self.state.sense.find_judgement(feature)
        )
        self._initial_text = sanitize_line(
            (judgement and judgement.text) or (feature and feature.text) or ""
        )
        if self._displayed_state != (word, cursor):
            self._displayed_state = word, cursor
            self.set_text()
        self.placeholder = "" if cursor.row else "is narrow, has legs, can fly…"

    def get_pending_edit(self) -> tuple[str, Word] | None:
        """Return the description and resulting word of committing `pending_text`, or None."""
        if not self.pending_text:
            return None
        is_new = navigation.get_feature_at_cursor(self.state.word, self.state.cursor) is None
        return self._build_add_edit() if is_new else self._build_accept_edit()

    @contextmanager
    def _reject_invalid_text(self) -> Iterator[None]:
        """Show an EditError modally. Otherwise the next feature would be appended to `value`."""
        try:
            yield
        except edits.EditError as error:
            if not self.value.strip():
                raise
            self.post_message(RejectTextEntry(error.message))

    def action_accept_feature(self) -> None:
        cursor = self.state.cursor
        if self.value.strip() or navigation.get_feature_at_cursor(self.state.word, cursor):
            with self._reject_invalid_text():
                description, word = self._build_accept_edit()
                target = navigation.move_cursor(word, cursor, 1) if cursor.in_own_features else None
                target = target or navigation.advance_after_judgement(word, cursor)
                self.post_message(ApplyEdit(description, word, target))
        elif cursor.in_own_features:
            self.action_leave_features()
        else:
            self.post_message(Proceed())

    def action_mark_lost(self) -> None:
        cursor = self.state.cursor
        with self._reject_invalid_text():
            if cursor.in_own_features:
                reason = "A verdict belongs to a metaphor. Open its slippage to give one."
                raise edits.EditError(reason)
            description, word = self._build_verdict_edit(Verdict.LOST)
            self.post_message(
                ApplyEdit(description, word, navigation.advance_after_judgement(word, cursor))
            )

    def action_modify_feature(self) -> None:
        cursor, status = self.state.cursor, "Reword it for the metaphor"
        if (
            not cursor.in_own_features
            and navigation.get_feature_at_cursor(self.state.word, cursor) is None
        ):
            with self._reject_invalid_text():
                self.post_message(ApplyEdit(*self._build_add_edit(), status=status))
        elif cursor.in_own_features or self.is_modified:
            self.action_accept_feature()
        else:
            self.post_message(ShowStatus(status))

    def action_move_row(self, offset: int) -> None:
        edit = self.get_pending_edit()
        word = edit[1] if edit else self.state.word
        self.post_message(MoveCursor(navigation.move_cursor(word, self.state.cursor, offset)))

    def action_leave_features(self) -> None:
        self.post_message(MoveCursor(Cursor(self.state.cursor.sense_id)))

    def action_reword_feature(self) -> None:
        """Edit the feature at its origin. Pending text is a correction, not a modification."""
        if (
            self.pending_text
            and navigation.get_feature_at_cursor(self.state.word, self.state.cursor) is None
        ):
            description, word = self._build_add_edit()
            self.post_message(ApplyEdit(description, word, self._find_feature_origin(word)))
        else:
            self.post_message(
                RewordFeature(self._find_feature_origin(self.state.word), self.pending_text)
            )

    def action_delete_feature(self) -> None:
        word = self.state.word
        origin = self._find_feature_origin(word)
        feature = navigation.get_feature_at_cursor(word, origin)
        assert feature
        word = edits.delete_feature(word, origin.sense_id, feature.id)
        self.post_message(ApplyEdit("deleting a feature", word))

    def _find_feature_origin(self, word: Word) -> Cursor:
        """Return the cursor of the row that defines the current feature, here or in an ancestor."""
        feature = navigation.get_feature_at_cursor(word, self.state.cursor)
        for sense in reversed(word.chain(word.sense(self.state.cursor.sense_id))):
            if feature in sense.own_features:
                return Cursor(sense.id, sense.own_features.index(feature), in_own_features=True)
            if feature in sense.judgements and (parent := word.parent(sense)):
                feature = next((f for f in parent.features if f.id == feature.source_id), None)
        raise edits.EditError("There is no feature on this line yet.")

    def _build_add_edit(self) -> tuple[str, Word]:
        owner = navigation.get_feature_owner(self.state.word, self.state.cursor)
        assert owner
        return "a new feature", edits.add_feature(self.state.word, owner.id, self.value)

    def _build_accept_edit(self) -> tuple[str, Word]:
        word, cursor, text = self.state.word, self.state.cursor, self.value
        feature = navigation.get_feature_at_cursor(word, cursor)
        if not cursor.in_own_features:
            is_unchanged = feature is None or is_same_text(text, sanitize_line(feature.text or ""))
            return self._build_verdict_edit(Verdict.KEPT if is_unchanged else Verdict.MODIFIED)
        if feature is None:
            return self._build_add_edit()
        if self.is_modified or not text.strip():
            word = edits.set_feature_text(word, cursor.sense_id, feature.id, text)
        return "rewording a feature", word

    def _build_verdict_edit(self, verdict: Verdict) -> tuple[str, Word]:
        word, cursor = self.state.word, self.state.cursor
        if navigation.get_feature_at_cursor(word, cursor) is None:
            _, word = self._build_add_edit()
        feature = navigation.get_feature_at_cursor(word, cursor)
        assert feature
        judged_word = edits.judge_feature(word, cursor.sense_id, feature.id, verdict, self.value)
        return f"“{feature.text}” {verdict}", judged_word


class FeaturePanel(Vertical):
    """The feature editor for `state`: definitions, feature rows, input field and key hints."""

    SCOPED_CSS = False
    DEFAULT_CSS = """
    FeaturePanel { height: auto; padding-left: 1; display: none; }
    FeaturePanel EditorPane { height: auto; }
    FeaturePanel FeatureRows { max-height: 5; }
    .-tall FeaturePanel FeatureRows { max-height: 12; margin: 1 0; }
    FeaturePanel Horizontal { height: 1; padding-right: 1; }
    FeaturePanel Static { width: auto; padding-right: 1; text-style: bold; }
    FeaturePanel FeatureField, FeaturePanel FeatureField:focus { width: 1fr; background: $panel; }
    """

    def __init__(self, state: EditorState, suggester: Suggester) -> None:
        super().__init__(classes="panel")
        self.state = state
        self.field = FeatureField(state, suggester)
        self._panes = SensePairPane(state), FeatureRows(state), VerdictKeyHints(state, self.field)

    def compose(self) -> ComposeResult:
        yield from self._panes[:2]
        with Horizontal():
            yield Static("This thing")
            yield self.field
        yield self._panes[2]

    def refresh_content(self) -> None:
        """Update the field, the title and the panes from `state`."""
        self.field.refresh_content()
        cursor = self.state.cursor
        if cursor.row is not None:
            slippage_title = f"slippage {self.state.sense.parent} → {cursor.sense_id}"
            title = f"features of {cursor.sense_id}" if cursor.in_own_features else slippage_title
            self.border_title = Text(sanitize_line(title))
            for pane in self._panes:
                pane.refresh_content()


class SensePairPane(SelectablePane):
    """The parent's and the metaphor's definitions, which may be out of view in the sense list."""

    def build_rows(self, width: int) -> list[PaneRow]:
        sense, cursor = self.state.sense, self.state.cursor
        senses = (
            [sense]
            if cursor.in_own_features
            else [navigation.get_feature_owner(self.state.word, cursor), sense]
        )
        return [
            PaneRow(
                truncate_line(
                    [
                        Span(f"{sanitize_line(s.id)} ", f"bold {get_style_role(s)}"),
                        Span(get_gloss(s)),
                    ],
                    width,
                )
            )
            for s in senses
            if s
        ]


class FeatureRows(EditorPane):
    """One row per feature with its verdict, and a final row for a new feature."""

    def build_rows(self, width: int) -> list[PaneRow]:
        word, cursor, sense = self.state.word, self.state.cursor, self.state.sense
        entries: list[tuple[Span, Line]] = []
        for feature in navigation.get_feature_rows(word, cursor):
            judgement = feature if cursor.in_own_features else sense.find_judgement(feature)
            unjudged = None, [Span(sanitize_line(feature.text or ""))]
            verdict, wording = build_feature_row(judgement, feature.text) if judgement else unjudged
            heading = f"{VERDICT_SYMBOLS[verdict]} {verdict or 'to judge':<8}  "
            entries.append((Span(heading, verdict or "muted"), wording))
        entries.append((Span("+ ", "muted"), [Span("new feature", "muted")]))
        rows = []
        for row_index, (heading_span, wording) in enumerate(entries):
            prefix = [Span("▸ " if row_index == cursor.row else "  ", "bold"), heading_span]
            for line in wrap_with_hanging_indent(prefix, wording, width):
                rows.append(
                    PaneRow(
                        [span._replace(sense=str(row_index)) for span in line],
                        row_index == cursor.row,
                    )
                )
        return rows

    async def handle_click(self, target: str) -> None:
        self.post_message(MoveCursor(self.state.cursor._replace(row=int(target))))


class VerdictKeyHints(EditorPane):
    """Clickable hints for the bindings of `field` that apply at the cursor."""

    def __init__(self, state: EditorState, field: FeatureField) -> None:
        super().__init__(state)
        self.field = field

    def build_rows(self, width: int) -> list[PaneRow]:
        state = self.state
        has_feature = navigation.get_feature_at_cursor(state.word, state.cursor) is not None
        if state.cursor.in_own_features:
            hints = [("accept", "save"), ("delete", "delete")]
        elif has_feature:
            hints = [("accept", "kept, or modified if you reword it"), ("lose", "lost")]
        else:
            hints = [("accept", "kept"), ("lose", "lost"), ("modify", "modify")]
            if navigation.find_incomplete_row(state.word, state.sense) is None:
                hints.append(("accept", f"alone: {'continue' if state.findings else 'submit'}"))
        line: Line = []
        for id_suffix, description in [*hints, ("leave", "senses")]:
            line += self.render_key_hint(f"feature.{id_suffix}", description)
        return [PaneRow(truncate_line(line, width))]

    async def handle_click(self, target: str) -> None:
        await self.run_binding(target, self.field)
