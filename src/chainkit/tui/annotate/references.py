"""Reference material for annotators: the guidelines, definitions and an online dictionary."""

__lazy_modules__ = ["chainkit.lexicon.lexicon", "chainkit.tui.base"]

import os
import sys
from functools import partial
from urllib.parse import quote

from rich.console import Group
from rich.table import Table
from rich.text import Text

from chainkit.chains.label_names import LabelNames
from chainkit.chains.model import Label
from chainkit.lexicon.lexicon import Lexicon
from chainkit.text import sanitize_line
from chainkit.tui.base import BaseApp
from chainkit.tui.widgets.dialogs import TextDialog

PROTOTYPE_CRITERIA = (
    "It is what comes to mind when you meet the word out of context.",
    "The word alone names it, with nothing added to make it clear.",
    "It is physical or concrete.",
    "It is close to everyday human experience.",
    "It is the older meaning. Where people now feel otherwise, go with them.",
)


def create_guidelines_dialog(terms: LabelNames) -> TextDialog:
    """Return a dialog with the annotation guidelines, using the label names in `terms`."""
    prototype_term, metonymy_term = (
        terms.format_with_article(Label.PROTOTYPE),
        terms.format_with_article(Label.METONYMY),
    )
    criteria = Table.grid(padding=(0, 1))
    for number, criterion in enumerate(PROTOTYPE_CRITERIA, start=1):
        criteria.add_row(f" {number}", criterion)
    sections = {
        "Metaphor": "The sense is like another: the neck of a bottle resembles the neck of a body.",
        terms.metonymy.capitalize(): "The sense is linked to another, but is a different kind of "
        "thing: the meat from a neck, the people in a school, a part that names the whole.",
        "Chains": f"{metonymy_term.capitalize()} extends {prototype_term}, and a metaphor extends "
        "either. Any other parent is a conduit: use one only where no direct link makes sense.",
        "Slippage": "Finish “This thing …” with features of the parent that matter to the "
        "metaphor, and say whether it keeps, loses or modifies each. It needs one modified, or "
        "one kept and one lost. Metaphors of one sense judge the same features.",
        "Split": "Where one definition covers both a literal and a metaphorical use, split it.",
        "Virtual sense": "Where a link of the chain is not in the lexicon, add it yourself.",
        "Unknown": "Mark a word or sense that you did not know, and label it as best you can.",
    }
    content = Group(
        Text.assemble(
            (f"{terms.prototype.capitalize()}. ", "bold"),
            "The sense that others grow from. Meanings that feel unrelated today each get their "
            "own. The more of these hold, the better:",
        ),
        criteria,
        *(Text.assemble("\n", (f"{name}. ", "bold"), text) for name, text in sections.items()),
    )
    return TextDialog("Guidelines", content)


def create_definitions_dialog(lexicon: Lexicon, form: str) -> TextDialog:
    """Return a dialog with the definitions of `form` in `lexicon`.

    It shows no annotations, so it is safe in a blind queue.
    """
    table = Table.grid(padding=(0, 1))
    word = lexicon.get_word(form)
    for sense in word.senses if word else ():
        table.add_row(Text(sense.id, "bold"), Text(sanitize_line(sense.definition)))
    return TextDialog(form, table)


def open_dictionary(app: BaseApp, form: str) -> None:
    """Open the configured dictionary's URL for `form`, or show it if there is no browser."""
    url = app.settings.dictionary.replace("{word}", quote(form, safe=""))
    # Without a display, as over SSH, a text-mode browser would start in this terminal.
    if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        app.run_worker(partial(app.open_url, url), thread=True, exit_on_error=False)
        app.show_notification(f"Opening {url}")
    else:
        app.copy_to_clipboard(url)
        app.show_notification(
            f"No browser is available. Open this URL manually:\n{url}", timeout=15
        )
