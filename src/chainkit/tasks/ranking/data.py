"""Build the adapter's dataset: manually sense-tagged usages, each with the WordNet synonyms of its
tagged sense.
"""

import random
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from chainkit.chains.pos import ADJECTIVE, NOUN, VERB
from chainkit.chains.sense_key import get_key_lemma, get_key_pos
from chainkit.corpus.corpora import open_corpora
from chainkit.corpus.index import open_usage_index
from chainkit.corpus.readers.semcor import SEMCOR
from chainkit.corpus.readers.wordnet_examples import WORDNET_EXAMPLES
from chainkit.corpus.sentences import Sentence
from chainkit.corpus.syntax import require_spacy
from chainkit.corpus.usages import POS_NAMES, Usage
from chainkit.downloads.wordnet import fetch_wordnet
from chainkit.lexicon.lexicon import Lexicon, open_wordnet
from chainkit.lexicon.meta_senses import MetaSenseMapper
from chainkit.lexicon.morphology import FORMS, Form, generate_inflections
from chainkit.lexicon.wordnet_morphology import open_morphology
from chainkit.progress import ProgressCallback
from chainkit.project.database import Project
from chainkit.runs.run import Run, create_run_directory
from chainkit.tasks.ranking.config import (
    ALPHA,
    KIND,
    MAX_USAGES_PER_SENSE,
    MIN_SENSES_IF_UNTAGGED,
    AdapterRunOptions,
)
from chainkit.tasks.ranking.vocabulary import VOCABULARY_FILE, CandidateVocabulary, VocabularyEntry
from chainkit.tasks.sworme.datasets.dataset import DatasetWord
from chainkit.tasks.sworme.datasets.split import Role, split_words

EXAMPLES_FILE = "lessons.json.z"

_OFFENSIVE_SYNSETS = ("ethnic_slur.n.01", "obscenity.n.02", "disparagement.n.01")
_LOWERCASE_WORD_PATTERN = re.compile("[a-z]{3,}")


class SubstitutionExample(Struct, frozen=True, array_like=True, gc=False):
    """A tagged usage at `text[start:end]`, and the `synonyms` that can substitute for it.

    Fields are stored by position, so their order must not change.
    """

    text: str
    start: int
    end: int
    lemma: str
    pos: str
    form: Form
    meta_sense: str
    synonyms: tuple[str, ...]


class AdapterDataset(Struct, frozen=True):
    """The examples of all splits, and the split of each word."""

    examples: list[SubstitutionExample] = msgspec.field(name="lessons")
    roles: dict[str, Role]
    """The split of each lemma, which is the same for all its parts of speech."""


class _TaggedUsage(NamedTuple):
    text: str
    usage: Usage
    """Its `key` is the target word's sense key. In a SWORME dataset it is the associated noun's."""


def create_run(
    project: Project,
    name: str | None,
    seed: int,
    export_directory: Path | None,
    progress: ProgressCallback,
) -> Run:
    """Build the vocabulary and examples from SemCor and WordNet, and create an adapter run.

    Args:
        project: The project that stores the run.
        name: The run's name, or None to generate one.
        seed: The seed for the word split, example sampling and training.
        export_directory: Where to copy the adapter and vocabulary after training, if anywhere.
        progress: The progress callback.
    """
    require_spacy()
    lexicon = open_wordnet(progress)
    meta_senses = MetaSenseMapper(lexicon)
    tagged_usages = [
        usage
        for corpus_name in (SEMCOR, WORDNET_EXAMPLES)
        for usage in _iter_tagged_usages(corpus_name, lexicon, meta_senses, progress)
    ]
    progress("Building the vocabulary", 0, None)
    vocabulary = CandidateVocabulary(
        _drop_inflected_entries(
            [
                *_iter_noun_entries(lexicon, meta_senses),
                *_iter_verb_and_adjective_entries(tagged_usages),
            ]
        )
    )
    synonyms = map_keys_to_synonyms(fetch_wordnet(progress)["index.sense"].decode(), vocabulary)
    dataset = AdapterDataset(
        list(_iter_examples(tagged_usages, synonyms, seed)), assign_roles(vocabulary, seed)
    )
    data = {
        VOCABULARY_FILE: vocabulary.to_bytes(),
        EXAMPLES_FILE: zlib.compress(msgspec.json.encode(dataset)),
    }
    options = msgspec.to_builtins(
        AdapterRunOptions(
            export_directory=str(export_directory.resolve()) if export_directory else None
        )
    )
    return create_run_directory(project, KIND, name, seed, options, data)


def load_adapter_dataset(run: Run) -> AdapterDataset:
    """Return the dataset stored in the adapter run `run`."""
    return msgspec.json.decode(zlib.decompress(run.read_data(EXAMPLES_FILE)), type=AdapterDataset)


def map_keys_to_synonyms(
    sense_index: str, vocabulary: CandidateVocabulary
) -> dict[str, tuple[str, ...]]:
    """Map each sense key to the lemmas of its synset that are in `vocabulary`, its own included.

    `sense_index` is the text of WordNet's `index.sense`.
    """
    synsets: dict[tuple[str, str], list[str]] = defaultdict(list)
    for key, offset, *_ in map(str.split, sense_index.splitlines()):
        if pos := _get_supported_pos(key):
            synsets[pos, offset].append(key)
    synonyms: dict[str, tuple[str, ...]] = {}
    for (pos, _), keys in synsets.items():
        lemmas = tuple(
            lemma for lemma in map(get_key_lemma, keys) if lemma in vocabulary.by_pos[pos]
        )
        synonyms |= dict.fromkeys(keys, lemmas)
    return synonyms


def assign_roles(vocabulary: CandidateVocabulary, seed: int) -> dict[str, Role]:
    """Assign each lemma of `vocabulary` to a split, with `seed`.

    This uses `split_words`, so related forms such as `run` and `running` share a split.
    """
    dataset_words = [
        DatasetWord(
            word_id,
            word,
            pos,
            word,
            pos,
            "",
            "",
            0,
            0,
            (*generate_inflections(word, pos == ADJECTIVE),),
        )
        for word_id, (word, pos, _) in enumerate(vocabulary.entries)
    ]
    roles = split_words(dataset_words, ALPHA, seed)
    return {
        dataset_word.word: role for dataset_word, role in zip(dataset_words, roles, strict=True)
    }


def _iter_tagged_usages(
    corpus_name: str, lexicon: Lexicon, meta_senses: MetaSenseMapper, progress: ProgressCallback
) -> Iterator[_TaggedUsage]:
    corpora = open_corpora([corpus_name], lexicon, lambda path: path, progress)
    keys = {
        (source_sentence.id, start): key
        for source_sentence in corpora[0].read_sentences()
        for start, key in _iter_sense_keys(source_sentence)
    }
    with open_usage_index(corpora, meta_senses, corpus_name == SEMCOR, progress) as index:
        for _, sentence, text, usage in index.iter_usages(index.count_usages(POS_NAMES, 0), 0):
            key = keys.get((sentence, usage.start), "")
            word, spelling = get_key_lemma(key), text[usage.start : usage.end].split()[0]
            is_supported = (
                _LOWERCASE_WORD_PATTERN.fullmatch(word) and _get_supported_pos(key) == usage.pos
            )
            if is_supported and spelling.lower() in generate_inflections(
                word, usage.pos == ADJECTIVE
            ):
                end = usage.start + len(spelling)
                yield _TaggedUsage(text, usage._replace(word=word, key=key, end=end))


def _iter_sense_keys(sentence: Sentence) -> Iterator[tuple[int, str]]:
    """Yield the character offset and sense key of each tagged token in `sentence`."""
    start = 0
    for token in sentence.tokens:
        if token.key:
            yield start, token.key
        start += sum(len(word) + 1 for word in token.text.split())


def _get_supported_pos(key: str) -> str | None:
    pos = get_key_pos(key)
    return pos if pos in (NOUN, VERB, ADJECTIVE) else None


def _iter_noun_entries(lexicon: Lexicon, meta_senses: MetaSenseMapper) -> Iterator[VocabularyEntry]:
    for form in filter(_LOWERCASE_WORD_PATTERN.fullmatch, sorted(lexicon.catalog.forms)):
        # The case-sensitive comparison excludes proper names.
        senses = [sense for sense in lexicon.get_sense_facts(form) if sense.lemma == form]
        if any(
            pointer.synset in _OFFENSIVE_SYNSETS
            for sense in senses[:1]
            for pointer in sense.pointers
        ):
            continue  # never suggest a word whose first sense is offensive
        if len(senses) >= MIN_SENSES_IF_UNTAGGED or any(sense.tag_count for sense in senses):
            counts: Counter[str] = Counter()
            for sense in senses:
                counts[meta_senses.get_synset_code(sense.synset or "")] += sense.tag_count
            yield VocabularyEntry(form, NOUN, dict(counts.most_common()))


def _iter_verb_and_adjective_entries(
    tagged_usages: Sequence[_TaggedUsage],
) -> Iterator[VocabularyEntry]:
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for _, usage in tagged_usages:
        if usage.pos != NOUN:
            counts[usage.word, usage.pos][usage.meta_sense] += 1
    return (VocabularyEntry(*word, dict(counts[word].most_common())) for word in sorted(counts))


def _drop_inflected_entries(entries: list[VocabularyEntry]) -> list[VocabularyEntry]:
    """Drop entries that are inflections of another entry, such as `shoes` and `finest`.

    They cannot be inflected again. Verbs are kept, because a verb such as `found` can.
    """
    inflect = open_morphology().inflect_lemma
    lemma_by_form = {
        (inflect(lemma, pos, form), pos): lemma
        for lemma, pos, _ in entries
        for form in FORMS[pos][1:]
    }
    return [
        entry
        for entry in entries
        if entry.pos == VERB or lemma_by_form.get(entry[:2], entry[0]) == entry[0]
    ]


def _iter_examples(
    tagged_usages: list[_TaggedUsage], synonyms: dict[str, tuple[str, ...]], seed: int
) -> Iterator[SubstitutionExample]:
    """Yield a random sample of the usages with synonyms, up to `MAX_USAGES_PER_SENSE` per sense."""
    example_counts: Counter[str] = Counter()
    for text, usage in random.Random(seed).sample(tagged_usages, len(tagged_usages)):
        substitutes = tuple(word for word in synonyms.get(usage.key, ()) if word != usage.word)
        if substitutes and example_counts[usage.key] < MAX_USAGES_PER_SENSE:
            example_counts[usage.key] += 1
            start, end, word, pos = usage.start, usage.end, usage.word, usage.pos
            form = open_morphology().detect_form(text[start:end].lower(), word, pos, text[:start])
            yield SubstitutionExample(
                text, start, end, word, pos, form, usage.meta_sense, substitutes
            )
