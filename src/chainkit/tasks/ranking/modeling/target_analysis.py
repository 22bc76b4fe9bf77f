"""Resolve a query's target: its span, part of speech, lemma, meta-sense and nearest words."""

from typing import NamedTuple

from chainkit.chains.pos import NOUN
from chainkit.chains.sense_key import get_key_lemma
from chainkit.corpus.readers.raw import tokenize_text
from chainkit.corpus.sentences import Sentence, Token
from chainkit.corpus.tagging import WEIGHTS_FILE
from chainkit.lexicon.lexicon import open_wordnet
from chainkit.lexicon.meta_senses import MetaSenseMapper
from chainkit.lexicon.morphology import Form
from chainkit.normalization import normalize_with_offsets
from chainkit.progress import ProgressCallback
from chainkit.storage.paths import get_package_data_path
from chainkit.tasks.ranking.modeling.retrieval import CandidateRetriever
from chainkit.tasks.ranking.queries import RankingQuery, ResolvedTarget
from chainkit.tasks.ranking.target import NounSpan, infer_meta_sense, infer_pos, locate_target
from chainkit.tasks.ranking.vocabulary import CandidateVocabulary, VocabularyEntry
from chainkit.tasks.tagger.modeling.predict import Tagger
from chainkit.text import normalize_form
from chainkit.training.span_encoding import TargetSpan

CONTEXT_WORD_COUNT = 25
"""The number of words on each side of the target that the tagger receives."""


class TargetAnalysis(NamedTuple):
    """A resolved target, its inflected `form`, and the inputs that ranking needs."""

    target: ResolvedTarget
    form: Form
    nearest_entries: list[VocabularyEntry]
    """All vocabulary entries with the target's part of speech, in retrieval order."""
    span: TargetSpan
    """The normalized sentence, which is the models' input, and the target's offsets in it."""


class TargetAnalyzer:
    """Resolves targets with the bundled sense tagger, `vocabulary` and `retriever`."""

    def __init__(
        self,
        vocabulary: CandidateVocabulary,
        retriever: CandidateRetriever,
        progress: ProgressCallback,
    ) -> None:
        self.vocabulary, self._retriever = vocabulary, retriever
        self._lexicon = open_wordnet(progress)
        self._meta_senses = MetaSenseMapper(self._lexicon)
        self._tagger = Tagger(get_package_data_path(WEIGHTS_FILE), self._lexicon)

    def analyze_query(self, query: RankingQuery) -> TargetAnalysis:
        """Locate the target of `query`, and infer any missing `pos` or `meta_sense`."""
        original_span = locate_target(query)
        normalized = normalize_with_offsets(query.sentence, self._lexicon.is_word)
        text, (start, end) = normalized.text, normalized.to_normalized_span(*original_span)
        span = TargetSpan(text, start, end)
        left_tokens = tokenize_text(text[:start])[-CONTEXT_WORD_COUNT:]
        target_tokens = tokenize_text(text[start:end])
        tokens = [*left_tokens, *target_tokens, *tokenize_text(text[end:])[:CONTEXT_WORD_COUNT]]
        words = [word.lower() for word in tokens]
        target_range = range(len(left_tokens), len(left_tokens + target_tokens))
        nouns = self._tag_nouns(tokens)
        pos = query.pos or infer_pos(words, target_range, nouns, self.vocabulary)

        spelling, meta_sense = normalize_form(text[start:end]), query.meta_sense
        lemma = self.vocabulary.find_lemma(spelling, pos)
        if pos != NOUN:
            meta_sense = meta_sense or infer_meta_sense(words, target_range, pos, nouns)
        elif key := self._predict_sense_key(tokens, target_range):
            lemma = get_key_lemma(key)
            meta_sense = meta_sense or self._meta_senses.get_key_code(key)

        nearest_entries = self._retriever.sort_by_similarity(span, pos)
        if pos == NOUN and lemma:
            related = self._find_related_words(lemma)
            nearest_entries.sort(key=lambda word: word.word not in related)
        meta_sense = meta_sense or nearest_entries[0].primary_meta_sense
        alternates = self.vocabulary.get_alternating_meta_senses(
            meta_sense, self.vocabulary.by_pos[pos].get(lemma or "")
        )
        target = ResolvedTarget(*original_span, lemma or spelling, pos, meta_sense, alternates)
        form = self.vocabulary.morphology.detect_form(spelling, lemma, pos, text[:start])
        return TargetAnalysis(target, form, nearest_entries, span)

    def _find_related_words(self, noun: str) -> set[str]:
        """Return the synonyms and hypernyms of all senses of `noun`.

        All senses count, so that a wrong sense prediction does not exclude these words.
        """
        senses = self._lexicon.get_sense_facts(noun)
        hypernyms = {name.partition(".")[0] for sense in senses for name in sense.hypernyms[:1]}
        return hypernyms.union(*(sense.synonyms for sense in senses))

    def _tag_nouns(self, tokens: list[str]) -> list[NounSpan]:
        (tagged,) = self._tagger.tag_passages([[Sentence(tuple(map(Token, tokens)))]])
        nouns, start = [], 0
        for token in tagged.tokens:
            end = start + len(tokenize_text(token.text) if token.key else [token])
            if token.key and (code := self._meta_senses.get_key_code(token.key)):
                nouns.append(NounSpan(range(start, end), code))
            start = end
        return nouns

    def _predict_sense_key(self, tokens: list[str], target_range: range) -> str | None:
        """Predict the target's sense key as a standalone noun, even if it is in a compound."""
        input_tokens = [*map(Token, tokens)]
        input_tokens[target_range.start : target_range.stop] = [
            Token(" ".join(tokens[index] for index in target_range), id="target")
        ]
        (tagged,) = self._tagger.tag_passages(
            [[Sentence(tuple(input_tokens))]], use_gold_instances=True
        )
        return tagged.tokens[target_range.start].key
