"""The vocabulary of default candidates, with each word's frequency by meta-sense."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, islice
from typing import NamedTuple

from chainkit.chains.pos import VERB
from chainkit.corpus.usages import POS_NAMES
from chainkit.lexicon.meta_senses import load_meta_sense_table
from chainkit.lexicon.morphology import FORMS, Form, Morphology
from chainkit.storage.paths import get_package_data_path
from chainkit.tasks.ranking.config import DEFAULT_CANDIDATE_COUNT
from chainkit.tasks.ranking.queries import ResolvedTarget

VOCABULARY_FILE = "ranking-words.tsv"
MIN_WORDS_PER_ALTERNATION = 10
"""Two meta-senses alternate if they are the two most frequent ones of this many words."""
SAME_META_SENSE_QUOTA = 30
"""The number of default candidates taken first from the target's own meta-sense."""


class VocabularyEntry(NamedTuple):
    """A lemma with one part of speech."""

    word: str
    pos: str
    counts: dict[str, int]
    """Usage counts by meta-sense, in descending order. An untagged meta-sense has the count 0."""

    @property
    def primary_meta_sense(self) -> str:
        """The code of the most frequent meta-sense."""
        return next(iter(self.counts))


class CandidateVocabulary:
    """Indexes `entries` by part of speech and lemma, and inflects them with `morphology`."""

    def __init__(
        self, entries: Iterable[VocabularyEntry], morphology: Morphology | None = None
    ) -> None:
        self.morphology = morphology or Morphology()
        self.by_pos: dict[str, dict[str, VocabularyEntry]] = {pos: {} for pos in POS_NAMES}
        for entry in entries:
            self.by_pos[entry.pos][entry.word] = entry

    @classmethod
    def from_bytes(cls, content: bytes) -> "CandidateVocabulary":
        """Parse `content`, which is in the TSV format that `to_bytes` writes."""
        _, *rows = (line.split("\t") for line in content.decode().splitlines())
        return cls(
            VocabularyEntry(word, pos, {cell[:3]: int(cell[4:]) for cell in counts.split()})
            for word, pos, counts in rows
        )

    def to_bytes(self) -> bytes:
        """Serialize the entries as TSV, with the columns `word`, `pos` and `meta_senses`."""
        lines = (
            f"{word}\t{pos}\t{' '.join(f'{code}:{count}' for code, count in counts.items())}\n"
            for word, pos, counts in self.entries
        )
        return f"word\tpos\tmeta_senses\n{''.join(lines)}".encode()

    @property
    def entries(self) -> list[VocabularyEntry]:
        """All entries, grouped by part of speech."""
        return [entry for entries in self.by_pos.values() for entry in entries.values()]

    def get_alternating_meta_senses(
        self, meta_sense: str, entry: VocabularyEntry | None = None
    ) -> tuple[str, ...]:
        """Return the meta-senses that alternate with `meta_sense`, most frequent first.

        The remaining meta-senses of `entry`, if it is given, come last.
        """
        codes = [code for pair in self._alternations if meta_sense in pair for code in pair]
        codes += entry.counts if entry else ()
        return tuple(code for code in dict.fromkeys(codes) if code != meta_sense)

    def find_entry(self, spelling: str, pos: str) -> VocabularyEntry | None:
        """Return the most frequent entry of `pos` that has the form `spelling`, or None."""
        return self._entries_by_form.get((spelling, pos))

    def find_lemma(self, spelling: str, pos: str) -> str | None:
        """Return the lemma of `spelling`, or None if neither the vocabulary nor WordNet has it.

        In a phrasal verb such as `took up`, only the first word is lemmatized.
        """
        head, space, rest = spelling.partition(" ") if pos == VERB else (spelling, "", "")
        entry = self.find_entry(head, pos)
        lemma = entry.word if entry else self.morphology.find_lemma(head, pos)
        return lemma and lemma + space + rest

    def resolve_candidate(self, word: str, pos: str, form: Form) -> tuple[str, str]:
        """Return the lemma of the user's `word`, which may be inflected, and its `form`."""
        if lemma := word if word in self.by_pos[pos] else self.find_lemma(word, pos):
            return lemma, self.morphology.inflect_lemma(lemma, pos, form)
        is_inflected = self.morphology.detect_form(word, None, pos, "") is not Form.BASE
        return word, word if is_inflected else self.morphology.inflect_lemma(word, pos, form)

    def select_default_candidates(
        self,
        target: ResolvedTarget,
        nearest_entries: Sequence[VocabularyEntry],
        is_usable: Callable[[str], bool],
    ) -> list[str]:
        """Select up to `DEFAULT_CANDIDATE_COUNT` words, in the order of `nearest_entries`.

        Words are taken by primary meta-sense: `SAME_META_SENSE_QUOTA` from that of `target`, then
        from those that alternate with it, and from any other only if too few remain. Words that
        fail `is_usable` or overlap the target's lemma are skipped.
        """

        def iter_candidates(codes: Container[str]) -> Iterator[str]:
            words = (word.word for word in nearest_entries if word.primary_meta_sense in codes)
            return (
                word
                for word in words
                if not _has_lemma_overlap(word, target.lemma) and is_usable(word)
            )

        selected: set[str] = set()
        same_meta_sense = iter_candidates([target.meta_sense])
        quota_candidates = islice(same_meta_sense, SAME_META_SENSE_QUOTA)
        for word in chain(
            quota_candidates,
            iter_candidates(target.alternating_meta_senses),
            same_meta_sense,
            iter_candidates(load_meta_sense_table()),
        ):
            selected.add(word)
            if len(selected) == DEFAULT_CANDIDATE_COUNT:
                break
        return [word.word for word in nearest_entries if word.word in selected]

    @cached_property
    def _alternations(self) -> list[frozenset[str]]:
        pairs = Counter(frozenset([*word.counts][:2]) for word in self.entries)
        return [
            pair
            for pair, word_count in pairs.most_common()
            if word_count >= MIN_WORDS_PER_ALTERNATION
        ]

    @cached_property
    def _entries_by_form(self) -> dict[tuple[str, str], VocabularyEntry]:
        return {
            (self.morphology.inflect_lemma(entry.word, entry.pos, form), entry.pos): entry
            for entry in sorted(self.entries, key=lambda entry: sum(entry.counts.values()))
            for form in FORMS[entry.pos]
        }


def _has_lemma_overlap(word: str, lemma: str) -> bool:
    """Return whether `word` contains or is part of `lemma`.

    Such a pair, like `necktie` and `neck`, would be similar only because of its spelling.
    """
    parts = lemma.split()
    return word in parts or (len(parts[0]) > 3 and len(parts) == 1 and lemma in word)


@cache
def load_bundled_vocabulary() -> CandidateVocabulary:
    """Return the vocabulary that is distributed with the package. The result is cached."""
    return CandidateVocabulary.from_bytes(get_package_data_path(VOCABULARY_FILE).read_bytes())
