"""Features from a word's occurrences in the rest of WordNet, which indicate its central senses.

For example, most glosses and compounds that contain *neck* are about bodies and not coasts.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from chainkit.lexicon.records import SenseFacts, Synset

MAX_CONTEXTS = 400

_TERM_PATTERN = re.compile(r"\w+")


def tokenize_terms(text: str) -> list[str]:
    """Return the lowercase word tokens of `text`."""
    return _TERM_PATTERN.findall(text.lower())


class UsageIndex:
    """An inverted index of the gloss terms and compound lemmas of `synsets`."""

    def __init__(self, synsets: Iterable[Synset]) -> None:
        self._synsets = list(synsets)
        self._terms = [
            tuple(dict.fromkeys(tokenize_terms(synset.gloss))) for synset in self._synsets
        ]
        self._mentions: dict[str, list[int]] = defaultdict(list)
        self._compounds: dict[str, list[int]] = defaultdict(list)
        self._sense_counts: Counter[str] = Counter()
        for index, synset in enumerate(self._synsets):
            for term in self._terms[index]:
                self._mentions[term].append(index)
            for lemma in map(str.lower, synset.lemmas):
                self._sense_counts[lemma] += 1
                for part in lemma.split() if " " in lemma else ():
                    self._compounds[part].append(index)

    def compute_idf(self, term: str) -> float:
        """Return the smoothed inverse document frequency of `term` over all glosses."""
        return math.log((1 + len(self._synsets)) / (1 + len(self._mentions.get(term, ()))))

    def find_contexts(self, form: str) -> tuple[list[int], list[int]]:
        """Return the indices of synsets with `form` in their gloss, and with a compound of it."""
        *modifiers, head = tokenize_terms(form) or [form]
        matches = {*self._mentions.get(head, ()), *self._mentions.get(head + "s", ())}
        if modifiers:
            matches = {
                index
                for index in matches.intersection(self._mentions.get(modifiers[0], ()))
                if form in self._synsets[index].gloss.lower()
            }
        return sorted(matches), sorted(set(self._compounds.get(form, ())))

    def extract_features(self, form: str, senses: Sequence[SenseFacts]) -> list[list[float]]:
        """Return [sense, feature]: how well each of `senses` matches the contexts of `form`."""
        own_synsets = {sense.synset for sense in senses}
        mentions, compounds = (
            [index for index in indices if self._synsets[index].name not in own_synsets]
            for indices in self.find_contexts(form)
        )
        lexfile_counts = [
            Counter(self._synsets[index].lexfile for index in indices)
            for indices in (mentions, compounds)
        ]
        indices = sorted({*mentions, *compounds})
        names = {self._synsets[index].name for index in indices}
        sample = indices[:: 1 + len(indices) // MAX_CONTEXTS]
        hypernym_counts = Counter(
            chain.from_iterable(self._synsets[index].hypernyms for index in sample)
        )
        term_counts = Counter(chain.from_iterable(self._terms[index] for index in sample))
        log = math.log1p
        rows = []
        for sense in senses:
            row = []
            for counts in lexfile_counts:
                matching, total = counts[sense.lexfile], counts.total()
                row += [log(total), log(matching), matching / (total + 1)]
            row += [
                log(hypernym_counts[name or ""])
                for name in (sense.synset, *sense.hypernyms, "", "")[:3]
            ]
            row.append(log(sum(pointer.synset in names for pointer in sense.pointers)))
            gloss = sorted(set(tokenize_terms(sense.gloss)) - {form, form + "s"})
            idfs = [max(0.0, self.compute_idf(term) - 3) for term in gloss]
            weighted_counts = [
                log(term_counts[t]) * idf for t, idf in zip(gloss, idfs, strict=True)
            ]
            row += [sum(weighted_counts) / (1 + sum(idfs)), max(weighted_counts, default=0) / 5]
            synonym_polysemy = [
                log(self._sense_counts[synonym.lower()]) for synonym in sense.synonyms
            ]
            row.append(sum(synonym_polysemy) / max(1, len(synonym_polysemy)))
            rows.append(row)
        return rows
