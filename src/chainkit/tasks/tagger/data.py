"""Training examples for noun detection and sense classification, from sense-tagged text."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from chainkit.chains.sense_key import get_key_lemma
from chainkit.corpus.sentences import Sentence, Token
from chainkit.corpus.tagging import Passage, get_document_id
from chainkit.model_names import normalize_model_name
from chainkit.project.database import Project
from chainkit.runs.run import Run, create_run_directory
from chainkit.tasks.tagger.config import KIND, VALIDATION_DOCUMENT_INTERVAL, TaggerRunOptions
from chainkit.tasks.tagger.sense_index import Mention, SenseIndex, TokenSpan, split_words


class TaggerExample(NamedTuple):
    """A mention with its labels."""

    mention: Mention
    gold_senses: tuple[int, ...]
    """The ids of the correct senses. Empty in the examples of `iter_noun_examples`."""
    is_noun: bool
    document_index: int

    @property
    def is_validation(self) -> bool:
        return (
            self.document_index % VALIDATION_DOCUMENT_INTERVAL == VALIDATION_DOCUMENT_INTERVAL // 2
        )


def iter_sense_examples(passages: Sequence[Passage], senses: SenseIndex) -> Iterator[TaggerExample]:
    """Yield an example for each tagged noun in `passages` whose sense is in the index `senses`."""
    for sentence_index, document_index, sentence in _enumerate_sentences(passages):
        words, bounds = split_words(sentence)
        for token, (start, end) in zip(sentence.tokens, bounds, strict=True):
            if (
                not token.noun_key
                or token.is_named_entity
                or get_key_lemma(token.noun_key) not in senses
            ):
                continue
            lemma, lemmas = get_key_lemma(token.noun_key), senses.nouns.find_lemmas(token.text)
            span = TokenSpan(sentence_index, start, end)
            mention = Mention(span, lemmas if lemma in lemmas else (lemma,), words)
            candidates = zip(
                senses.get_candidate_ids(mention), senses.get_candidate_keys(mention), strict=True
            )
            if gold_senses := tuple(
                s for s, key in candidates if key in (token.key, *token.other_keys)
            ):
                yield TaggerExample(mention, gold_senses, True, document_index)


def iter_noun_examples(passages: Sequence[Passage], senses: SenseIndex) -> Iterator[TaggerExample]:
    """Yield a binary example for each candidate mention that `senses` finds in `passages`.

    A mention is positive if exactly its span is annotated as a noun. *Course* in *of course* is
    negative, and so is *Brown* in *Mr. Brown*, which has no WordNet sense.
    """
    for sentence_index, document_index, sentence in _enumerate_sentences(passages):
        words, bounds = split_words(sentence)
        nouns = {b for token, b in zip(sentence.tokens, bounds, strict=True) if _is_noun(token)}
        mentions = senses.find_mentions(sentence_index, words)
        # Mentions inside a compound noun are skipped: at inference, the compound overrides them.
        noun_spans = nouns.intersection(mention.span[1:] for mention in mentions)
        covered = {position for start, end in noun_spans for position in range(start, end)}
        for mention in mentions:
            _, start, end = mention.span
            if (start, end) in nouns or not covered.issuperset(range(start, end)):
                yield TaggerExample(mention, (), (start, end) in nouns, document_index)


def _is_noun(token: Token) -> bool:
    return bool(token.noun_key) and not token.is_named_entity if token.key else token.pos == "NOUN"


def _enumerate_sentences(passages: Sequence[Passage]) -> Iterator[tuple[int, int, Sentence]]:
    """Yield (sentence index, document index, sentence)."""
    documents: dict[str, int] = {}
    for sentence_index, sentence in enumerate(
        sentence for passage in passages for sentence in passage
    ):
        yield (
            sentence_index,
            documents.setdefault(get_document_id(sentence), len(documents)),
            sentence,
        )


def split_examples(
    examples: Sequence[TaggerExample],
) -> tuple[list[TaggerExample], list[TaggerExample]]:
    """Split `examples` by document into training and validation examples."""
    return [x for x in examples if not x.is_validation], [x for x in examples if x.is_validation]


def create_run(project: Project, encoder: str, name: str | None, seed: int) -> Run:
    """Create a run that trains a tagger on SemCor. `encoder` is a model name or a directory."""
    options = msgspec.to_builtins(TaggerRunOptions(encoder=normalize_model_name(encoder)))
    return create_run_directory(project, KIND, name, seed, options, {})
