"""Autocompletion of features from the annotator's earlier annotations."""

from collections import defaultdict
from collections.abc import Iterable

from textual.suggester import Suggester

from chainkit.chains.model import Verdict, Word
from chainkit.text import sanitize_line


class FeatureSuggester(Suggester):
    """Suggests the feature with the typed prefix that occurs in the most words.

    Occurrences in `current_form` are not counted, because that word may be a blind repeat.
    """

    def __init__(self) -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self.current_form = ""
        self._forms_by_feature: dict[str, set[str]] = defaultdict(set)

    def add_words(self, words: Iterable[Word]) -> None:
        """Index the new and modified features of `words`."""
        for word in words:
            for feature in (feature for sense in word.senses for feature in sense.features):
                if feature.text and feature.verdict in (Verdict.NEW, Verdict.MODIFIED):
                    self._forms_by_feature[sanitize_line(feature.text)].add(word.form)

    def clear_words(self) -> None:
        """Empty the index."""
        self._forms_by_feature.clear()

    async def get_suggestion(self, value: str) -> str | None:
        """Return the most frequent feature that extends the prefix `value`, or None."""
        use_counts = {
            text: len(forms) - (self.current_form in forms)
            for text, forms in self._forms_by_feature.items()
            if text.startswith(value) and text != value
        }
        return max(filter(use_counts.get, use_counts), key=use_counts.__getitem__, default=None)
