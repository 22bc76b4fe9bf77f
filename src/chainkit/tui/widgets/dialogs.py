"""Modal dialogs. Escape dismisses each with None."""

__lazy_modules__ = ["chainkit.tui.base"]

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.events import Click
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from chainkit.text import escape_control_characters, sanitize_line
from chainkit.tui.base import BaseApp
from chainkit.tui.keymap import create_binding, create_movement_bindings, get_class_bindings
from chainkit.tui.widgets.scroll import RemappableScroll


class Dialog[Answer](ModalScreen[Answer | None]):
    """A modal box titled `title`. Subclasses define `compose_body` and `KEY_HINTS`."""

    app: BaseApp
    DEFAULT_CSS = """
    Dialog { align: center middle; background: $background 60%; }
    Dialog > Vertical {
        width: 76; max-width: 100%; height: auto; max-height: 100%; padding: 0 1;
        background: $surface; border: round $primary; border-title-style: bold;
    }
    Dialog Input { margin: 1 0; background: $panel; }
    Dialog OptionList { height: auto; max-height: 60vh; background: $surface; }
    Dialog VerticalScroll { height: auto; max-height: 85vh; }
    """
    BINDINGS = [create_binding("escape", "close_dialog(None)", "dialog.close", "Close a dialog")]
    KEY_HINTS: tuple[tuple[str, str, str], ...] = (("esc", "close", "close_dialog(None)"),)
    """The (key, description, action) hints in the bottom border. A click runs the action. If the
    user has remapped that action's binding, the remapped key is shown.
    """
    CLICK_OUTSIDE_CLOSES = True

    def __init__(self, title: str) -> None:
        super().__init__()
        self.heading = title

    def compose_body(self) -> ComposeResult:
        """Yield the widgets inside the box."""
        yield from ()

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = Text(sanitize_line(self.heading))
            box.border_subtitle = Content(" · ").join(
                self._render_key_hint(*hint) for hint in self.KEY_HINTS
            )
            yield from self.compose_body()

    def _render_key_hint(self, key: str, description: str, action: str) -> Content:
        keymap = self.app.keymap
        binding_ids = (
            binding.id or ""
            for binding in get_class_bindings(type(self))
            if binding.action == action
        )
        key = next(
            (
                keymap.format_short_key(binding_id)
                for binding_id in binding_ids
                if binding_id in keymap.overrides
            ),
            key,
        )
        target = action if action.startswith("app.") else f"screen.{action}"
        return Content.from_markup(f"[@click={target}][b]$key[/] {description}[/]", key=key)

    def action_close_dialog(self, answer: Answer | None) -> None:
        if self.is_active:  # typed-ahead keys can dismiss it twice
            self.dismiss(answer)

    def on_click(self, event: Click) -> None:
        if event.widget is self and self.CLICK_OUTSIDE_CLOSES:
            self.action_close_dialog(None)


class TextDialog(Dialog[None]):
    """Displays read-only, scrollable `content`."""

    BINDINGS = [
        create_binding(
            "enter,q,question_mark,f1", "close_dialog(None)", "dialog.read", "Close a text dialog"
        )
    ]

    def __init__(self, title: str, content: RenderableType) -> None:
        super().__init__(title)
        self.content = content

    def compose_body(self) -> ComposeResult:
        with RemappableScroll():
            yield Static(self.content, markup=False)


class ConfirmDialog(Dialog[bool]):
    """Asks a yes/no `question`. The result is True or None."""

    BINDINGS = [
        create_binding("y,enter", "close_dialog(True)", "dialog.yes", "Answer yes"),
        create_binding("n", "close_dialog(None)", "dialog.no", "Answer no"),
    ]
    KEY_HINTS = (("enter", "yes", "close_dialog(True)"), ("esc", "no", "close_dialog(None)"))

    def __init__(self, title: str, question: str) -> None:
        super().__init__(title)
        self.question = question

    def compose_body(self) -> ComposeResult:
        yield Static(Text(escape_control_characters(self.question)))


class PromptDialog(Dialog[str]):
    """Asks `question`, and returns one line of text, initially `value`."""

    KEY_HINTS = (("enter", "done", "accept_input"), ("esc", "cancel", "close_dialog(None)"))
    CLICK_OUTSIDE_CLOSES = False  # a click that refocuses the window must not discard the text

    def __init__(self, title: str, question: str, value: str = "") -> None:
        super().__init__(title)
        self.question = question
        self.field = Input(sanitize_line(value), select_on_focus=False, compact=True)

    def compose_body(self) -> ComposeResult:
        yield Static(Text(escape_control_characters(self.question)))
        yield self.field

    def action_accept_input(self) -> None:
        self.action_close_dialog(self.field.value)

    def on_input_submitted(self) -> None:
        self.action_accept_input()


class Choice(NamedTuple):
    """An option of a `PickerDialog`, which displays `label` and returns `value`."""

    value: str
    label: Text
    disabled: bool = False


class PickerDialog(Dialog[str]):
    """A list that is filtered as the user types. The result is the selected choice's value.

    Args:
        title: The border title.
        choices: The options, or a function that returns the options for a query.
        query: The initial query.
        current: The value to highlight while the query is empty.
    """

    DEFAULT_CSS = """
    /* Top-aligned, so that the field does not move when the list shrinks. */
    PickerDialog { align-vertical: top; }
    PickerDialog > Vertical { margin-top: 3; }
    """
    BINDINGS = create_movement_bindings(
        "Move through a dialog's choices",
        ("up", "run_list_action('cursor_up')", "picker.up"),
        ("down", "run_list_action('cursor_down')", "picker.down"),
        ("pageup", "run_list_action('page_up')", "picker.page-up"),
        ("pagedown", "run_list_action('page_down')", "picker.page-down"),
    )
    KEY_HINTS = (("enter", "choose", "accept_input"), ("esc", "cancel", "close_dialog(None)"))

    def __init__(
        self,
        title: str,
        choices: Sequence[Choice] | Callable[[str], Sequence[Choice]],
        query: str = "",
        current: str | None = None,
    ) -> None:
        super().__init__(title)
        self.choices = choices
        self.initial_value = current
        self.visible_choices: Sequence[Choice] = ()
        self._last_query: str | None = None
        self.field = Input(query, placeholder="Type to filter", select_on_focus=False, compact=True)
        self.option_list = OptionList(compact=True)
        self.option_list.can_focus = False

    def compose_body(self) -> ComposeResult:
        yield self.field
        yield self.option_list

    def on_mount(self) -> None:
        self.filter_choices()

    def on_input_changed(self) -> None:
        self.filter_choices()

    def filter_choices(self) -> None:
        """Update the list for the current query, and highlight the best enabled choice."""
        query = self.field.value
        if query == self._last_query:
            return
        self._last_query = query
        if callable(self.choices):
            self.visible_choices = self.choices(query)
        else:
            normalized_query = query.casefold().strip()
            terms = normalized_query.split()
            matches = [
                choice
                for choice in self.choices
                if all(term in choice.label.plain.casefold() for term in terms)
            ]
            self.visible_choices = sorted(
                matches, key=lambda choice: not choice.value.casefold().startswith(normalized_query)
            )
        empty_state = [Choice("", Text("Nothing matches."), True)] if query.strip() else []
        rows = self.visible_choices or empty_state
        self.option_list.set_options(
            Option(choice.label, disabled=choice.disabled) for choice in rows
        )
        enabled_indices = [
            index for index, choice in enumerate(self.visible_choices) if not choice.disabled
        ]
        initial_indices = [
            index
            for index in enabled_indices
            if self.visible_choices[index].value == self.initial_value and not query
        ]
        # If the query is "1" and choice 1 is disabled, Enter must not select 10.
        is_exact_match_disabled = any(
            choice.disabled and choice.value == query.strip() for choice in self.visible_choices
        )
        self.option_list.highlighted = (
            None if is_exact_match_disabled else next(iter(initial_indices + enabled_indices), None)
        )

    def action_run_list_action(self, action: str) -> None:
        # Textual cannot page an OptionList before its first layout.
        if self.option_list.scrollable_content_region or not action.startswith("page"):
            getattr(self.option_list, f"action_{action}")()

    def action_accept_input(self) -> None:
        self.filter_choices()
        self.option_list.action_select()

    def on_input_submitted(self) -> None:
        self.action_accept_input()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.action_close_dialog(self.visible_choices[event.option_index].value)
