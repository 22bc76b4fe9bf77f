"""The tagger's scores on the nouns of the WSD evaluation framework (Raganato et al. 2017)."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct, field

from chainkit.corpus.sentences import Sentence, Token
from chainkit.corpus.tagging import Passage, iter_blocks
from chainkit.lexicon.meta_senses import MetaSenseMapper
from chainkit.progress import ProgressCallback
from chainkit.tasks.tagger.sense_index import SenseIndex
from chainkit.text import normalize_form

CONFIDENCE_THRESHOLDS = (0.5, 0.7, 0.9)


class SentenceTagger(Protocol):
    """The interface of `modeling.predict.Tagger` that evaluation uses."""

    @property
    def senses(self) -> SenseIndex: ...

    def tag_passages(
        self, passages: Sequence[Passage], use_gold_instances: bool = False
    ) -> list[Sentence]:
        """Return the sentences of `passages` with predicted sense keys."""


class SenseAccuracy(Struct):
    """Sense and meta-sense accuracy. An untagged noun counts as incorrect."""

    sense: float | None
    meta_sense: float | None


class ThresholdAccuracy(SenseAccuracy):
    """Accuracy on the fraction `coverage` of nouns whose confidence is at least
    `min_confidence`."""

    min_confidence: float = field(name="at_least")
    coverage: float | None = field(name="share")


class RawTextMetrics(SenseAccuracy):
    """Metrics on raw text, without gold lemmas, parts of speech or spans."""

    recall: float | None
    """The fraction of gold nouns that were detected with the exact span."""
    precision: float | None
    """The fraction of nouns among the gold instances that were detected as nouns."""


class TaggerMetrics(Struct):
    """The result of `evaluate_tagger`. `first_sense` is the WordNet first-sense baseline."""

    nouns: int
    tagger: SenseAccuracy
    first_sense: SenseAccuracy
    confident: list[ThresholdAccuracy]
    raw_text: RawTextMetrics


class _InstancePrediction(NamedTuple):
    gold: Token
    key: str | None
    confidence: float = 0.0


def evaluate_tagger(
    tagger: SentenceTagger, gold: Sequence[Sentence], progress: ProgressCallback
) -> TaggerMetrics:
    """Score `tagger` on the nouns of `gold`, both with gold instances and on raw text."""
    instance_predictions: list[_InstancePrediction] = []
    raw_predictions: list[_InstancePrediction] = []
    tagged_count = 0
    for block in iter_blocks(gold):
        progress("Tagging", tagged_count, len(gold))
        sentences = [sentence for passage in block for sentence in passage]
        instance_predictions += _align_predictions(
            sentences, tagger.tag_passages(block, use_gold_instances=True)
        )
        raw_predictions += _align_predictions(sentences, tagger.tag_passages(block))
        tagged_count += len(sentences)
    meta_senses = MetaSenseMapper(tagger.senses.lexicon)

    def compute_accuracy(
        predictions: Sequence[_InstancePrediction],
    ) -> tuple[float | None, float | None]:
        pairs = [
            (item.key or "", (item.gold.key or "", *item.gold.other_keys)) for item in predictions
        ]
        get_meta_sense = meta_senses.get_key_code
        return (
            _compute_mean(key in gold_keys for key, gold_keys in pairs),
            _compute_mean(
                bool(key) and get_meta_sense(key) in map(get_meta_sense, gold_keys)
                for key, gold_keys in pairs
            ),
        )

    def predict_first_sense(noun: Token) -> _InstancePrediction:
        return _InstancePrediction(
            noun, next(iter(tagger.senses.get_keys(normalize_form(noun.lemma or noun.text))), None)
        )

    nouns = [prediction for prediction in instance_predictions if prediction.gold.pos == "NOUN"]
    raw_nouns = [prediction for prediction in raw_predictions if prediction.gold.pos == "NOUN"]
    by_threshold = {
        threshold: [item for item in nouns if item.confidence >= threshold]
        for threshold in CONFIDENCE_THRESHOLDS
    }
    return TaggerMetrics(
        len(nouns),
        SenseAccuracy(*compute_accuracy(nouns)),
        SenseAccuracy(
            *compute_accuracy([predict_first_sense(prediction.gold) for prediction in nouns])
        ),
        [
            ThresholdAccuracy(
                *compute_accuracy(subset),
                threshold,
                _compute_mean(item.confidence >= threshold for item in nouns),
            )
            for threshold, subset in by_threshold.items()
        ],
        RawTextMetrics(
            *compute_accuracy(raw_nouns),
            _compute_mean(bool(prediction.key) for prediction in raw_nouns),
            _compute_mean(
                prediction.gold.pos == "NOUN" for prediction in raw_predictions if prediction.key
            ),
        ),
    )


def _align_predictions(
    gold: Sequence[Sentence], tagged: Sequence[Sentence]
) -> Iterator[_InstancePrediction]:
    """Yield, for each gold instance, the prediction with exactly the same character span."""
    for gold_sentence, sentence in zip(gold, tagged, strict=True):
        tokens_by_span = dict(_iter_character_spans(sentence))
        for span, token in _iter_character_spans(gold_sentence):
            if token.id and token.key:
                predicted = tokens_by_span.get(span, Token(""))
                yield _InstancePrediction(token, predicted.key, predicted.confidence or 0.0)


def _iter_character_spans(sentence: Sentence) -> Iterator[tuple[tuple[int, int], Token]]:
    end = 0
    for token in sentence.tokens:
        start, end = end, end + len(token.text.replace(" ", ""))
        yield (start, end), token


def _compute_mean(outcomes: Iterable[bool]) -> float | None:
    values = list(outcomes)
    return sum(values) / len(values) if values else None
