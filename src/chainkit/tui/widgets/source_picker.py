"""The dialog for selecting a source of annotations."""

from collections.abc import Sequence

from rich.text import Text

from chainkit.project.names import ADJUDICATED, WHOLE_PROJECT
from chainkit.sources.names import MODEL, PUBLISHED, SAMPLE
from chainkit.text import sanitize_line
from chainkit.tui.widgets.dialogs import Choice, PickerDialog

_SOURCE_DESCRIPTIONS = {
    PUBLISHED: "the published ChainNet",
    WHOLE_PROJECT: "everyone's work in this project",
    ADJUDICATED: "this project's adjudicated readings",
    SAMPLE: "a few words with slippages, model-labelled",
    MODEL: "the bundled parser's parses, model-labelled",
    "study": "a rater in the paper's agreement study",
    "run": "a trained parser, model-labelled",
}


def create_source_picker(
    names: Sequence[str], current: str | None, title: str = "Whose annotations?"
) -> PickerDialog:
    """Return a picker of the sources `names` with descriptions, and `current` highlighted."""
    names = names or [current or WHOLE_PROJECT]  # an empty project is not in `names`
    choices, name_width = [], min(max(map(len, names)), 26)
    for name in sorted(names, key=lambda name: name != PUBLISHED):
        description = _SOURCE_DESCRIPTIONS.get(name.partition(":")[0], "work in this project")
        choices.append(
            Choice(
                name, Text.assemble(f"{sanitize_line(name):<{name_width}}  ", (description, "dim"))
            )
        )
    return PickerDialog(title, choices, current=current)
