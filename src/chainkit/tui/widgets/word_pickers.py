"""Dialogs for selecting a word of the lexicon."""

import re

from rich.text import Text

from chainkit.chains.model import Word
from chainkit.drawing import captions
from chainkit.lexicon.lexicon import Lexicon
from chainkit.lexicon.search import SearchIndex
from chainkit.text import format_count, sanitize_line
from chainkit.tui.widgets.dialogs import Choice, PickerDialog
from chainkit.workspace import Workspace

MAX_CHOICES = 40
MAX_COMPOUND_WORDS = 3

# WordNet lists each of these as a noun, but definitions use them as function words.
_FUNCTION_WORDS = (
    "a an are as at be being by can do does e g has have he his i in is it its like may more no "
    "one or out over s so there this us was while who will"
)


def create_word_picker(workspace: Workspace) -> PickerDialog:
    """Return a picker that searches the lexicon of `workspace`, as Browse does."""
    search = SearchIndex(workspace.lexicon)

    def search_choices(query: str) -> list[Choice]:
        hits = search.find_words(query)[:MAX_CHOICES] if query.strip() else []
        return [_create_choice(workspace.lexicon, hit.form) for hit in hits]

    picker = PickerDialog("Which word?", search_choices)
    picker.field.placeholder = "Type a word"
    return picker


def create_gloss_word_picker(workspace: Workspace, word_or_text: Word | str) -> PickerDialog:
    """Return a picker of the lexicon's words in `word_or_text`: a text, or a word's definitions."""
    if isinstance(word_or_text, Word):
        word_or_text = ". ".join(sense.definition for sense in word_or_text.senses)
    lexicon = workspace.lexicon
    choices = [_create_choice(lexicon, form) for form in find_gloss_words(lexicon, word_or_text)]
    empty_choice = Choice(
        "", Text(f"None of its words is in {sanitize_line(lexicon.name)}."), disabled=True
    )
    return PickerDialog("Which word of the definition?", choices or [empty_choice])


def find_gloss_words(lexicon: Lexicon, text: str) -> list[str]:
    """Return the words and compounds of `lexicon` that occur in `text`, in order of occurrence."""
    stop_words = _FUNCTION_WORDS.split() if lexicon.language.startswith("en") else []
    forms: list[str | None] = []
    for phrase in re.split(r'[,;:.()\[\]"]', text):
        words = captions.WORD_PATTERN.findall(phrase)
        for start, first_word in enumerate(words):
            if first_word.lower() not in stop_words:
                ends = range(min(start + MAX_COMPOUND_WORDS, len(words)), start, -1)
                forms += (lexicon.resolve_form(" ".join(words[start:end])) for end in ends)
                forms += lexicon.find_base_forms(first_word)[:1]
    return [form for form in dict.fromkeys(forms) if form]


def _create_choice(lexicon: Lexicon, form: str) -> Choice:
    word = lexicon.get_word(form)
    assert word
    details = f"  {format_count(len(word.senses), 'sense')}"
    return Choice(form, Text.assemble(sanitize_line(form), (details, "dim")))
