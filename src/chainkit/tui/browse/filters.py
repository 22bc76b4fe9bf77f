"""The dialog that filters the word list. Each change applies immediately."""

from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult

from chainkit.chains.model import MAX_SENSES
from chainkit.lexicon.search import SearchFilters, Trait
from chainkit.text import format_count
from chainkit.tui.keymap import create_binding
from chainkit.tui.widgets.dialogs import Dialog
from chainkit.tui.widgets.scroll import RemappableOptionList

_SENSE_COUNTS = (*range(1, 11), 15, 20)
_VALUE_FILTERS: dict[str, tuple[str, tuple[bool | int | None, ...]]] = {
    "annotated": ("Annotated in this source", (None, True, False)),
    "min_senses": ("Senses, at least", _SENSE_COUNTS),
    "max_senses": ("Senses, at most", (MAX_SENSES, *_SENSE_COUNTS)),
}
_TRAIT_LABELS = {
    Trait.HOMONYMS: "Has homonyms",
    Trait.METAPHOR: "Has a metaphor",
    Trait.METONYMY: "Has a metonym",
    Trait.CONDUIT: "Has a conduit",
    Trait.SPLIT: "Has a split sense",
    Trait.VIRTUAL: "Has a virtual sense",
}


def format_filters(filters: SearchFilters) -> str:
    """Return a summary of `filters`, such as "2–10 senses, metaphor"."""
    min_senses, max_senses = filters.min_senses, filters.max_senses
    parts = [{None: "", True: "annotated", False: "not annotated"}[filters.annotated]]
    if max_senses < MAX_SENSES:
        parts.append(
            format_count(min_senses, "sense")
            if min_senses == max_senses
            else f"{min_senses}–{max_senses} senses"
        )
    elif min_senses > 1:
        parts.append(f"{min_senses}+ senses")
    parts += (str(trait.name).lower() for trait in filters.traits)
    return ", ".join(filter(None, parts))


class FilterDialog(Dialog[None]):
    """Edits `filters`. Each change goes to `apply_filters`, which returns the match count."""

    DEFAULT_CSS = """
    FilterDialog > Vertical { width: 44; }
    """
    BINDINGS = [
        create_binding("space,right", "change_filter(1)", "filters.change", "Change a filter"),
        create_binding(
            "left", "change_filter(-1)", "filters.change-back", "Change a filter in reverse"
        ),
        create_binding("c", "clear_filters", "filters.clear", "Clear the filters"),
        create_binding("f,ctrl+f", "close_dialog(None)", "filters.close", "Close the filters"),
    ]
    KEY_HINTS = (
        ("←→", "change", "change_filter(1)"),
        ("c", "clear", "clear_filters"),
        ("esc", "done", "close_dialog(None)"),
    )

    def __init__(
        self, filters: SearchFilters, apply_filters: Callable[[SearchFilters], int]
    ) -> None:
        super().__init__("Filters")
        self.filters = filters
        self.apply_filters = apply_filters
        self.option_list = RemappableOptionList(*self._render_labels(), compact=True)

    def compose_body(self) -> ComposeResult:
        yield self.option_list

    def _render_labels(self) -> list[Text]:
        labels = []
        for field, (name, _) in _VALUE_FILTERS.items():
            value = getattr(self.filters, field)
            display_values = {
                "None": "either",
                "True": "yes",
                "False": "no",
                str(MAX_SENSES): "any",
            }
            labels.append(Text(f"{name:<26}‹ {display_values.get(str(value), value)} ›"))
        checkboxes = (
            (name, "✓" if trait in self.filters.traits else " ")
            for trait, name in _TRAIT_LABELS.items()
        )
        return labels + [Text(f"{name:<26}[{check_mark}]") for name, check_mark in checkboxes]

    def action_change_filter(self, step: int) -> None:
        row, filters = self.option_list.highlighted or 0, self.filters
        if row >= len(_VALUE_FILTERS):
            trait = list(_TRAIT_LABELS)[row - len(_VALUE_FILTERS)]
            self._set_filters(filters._replace(traits=filters.traits ^ trait))
        else:
            field, (_, values) = list(_VALUE_FILTERS.items())[row]
            value = values[(values.index(getattr(filters, field)) + step) % len(values)]
            self._set_filters(filters._replace(**{field: value}))  # type: ignore[arg-type]

    def action_clear_filters(self) -> None:
        self._set_filters(SearchFilters())

    def on_option_list_option_selected(self) -> None:
        self.action_change_filter(1)

    def _set_filters(self, filters: SearchFilters) -> None:
        self.filters = filters
        for row, label in enumerate(self._render_labels()):
            self.option_list.replace_option_prompt_at_index(row, label)
        self.query_one(
            "Vertical"
        ).border_title = f"Filters · {format_count(self.apply_filters(filters), 'word')}"
