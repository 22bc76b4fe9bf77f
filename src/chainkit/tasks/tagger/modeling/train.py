"""The training entry point of `tagger` runs. Every tenth SemCor document is for validation."""

from collections.abc import Iterator

import torch
from torch import Tensor

from chainkit.corpus.readers.semcor import read_semcor
from chainkit.corpus.tagging import WEIGHTS_FILE, iter_passages
from chainkit.errors import ChainkitError
from chainkit.lexicon.lexicon import open_wordnet
from chainkit.progress import ProgressCallback
from chainkit.runs.events import MessageLogged, ResultReported, RunEvent
from chainkit.runs.run import Run
from chainkit.tasks.tagger.config import TaggerRunOptions
from chainkit.tasks.tagger.data import iter_noun_examples, iter_sense_examples
from chainkit.tasks.tagger.modeling.encoding import EncodedPassages
from chainkit.tasks.tagger.modeling.model import compress_weights
from chainkit.tasks.tagger.modeling.predict import split_into_batches
from chainkit.tasks.tagger.modeling.sense_features import (
    GlossEmbeddings,
    SenseFeatures,
    embed_wordnet_examples,
)
from chainkit.tasks.tagger.modeling.sense_tensors import TensorSenseIndex
from chainkit.tasks.tagger.modeling.stages import (
    MentionDetectionTask,
    SenseClassificationTask,
    TaggerExamples,
)
from chainkit.tasks.tagger.modeling.weights import normalize_views, pool_topical_views
from chainkit.training.embeddings import SentenceEncoder
from chainkit.training.trainer import fit

MAX_CALIBRATION_EXAMPLES = 20_000


def train_model(run: Run, progress: ProgressCallback) -> Iterator[RunEvent]:
    """Train or resume the noun detector and sense classifier of `run`, and save their weights."""
    encoder = SentenceEncoder(run.load_options(TaggerRunOptions).encoder)
    if encoder.load_model()[0].cls_token_id is None:
        raise ChainkitError(
            f"The tagger cannot use “{encoder.name}”",
            "It requires a BERT-style encoder with a [CLS] token.",
        )
    senses = TensorSenseIndex(open_wordnet(progress))
    corpus = list(iter_passages(read_semcor(progress, nouns_only=True)))
    glosses = GlossEmbeddings(senses, encoder, progress)
    wordnet_vectors = embed_wordnet_examples(senses, glosses, encoder, progress)
    encoded = EncodedPassages(encoder, corpus, progress)

    examples = list(iter_sense_examples(corpus, senses))
    sample = examples[:: len(examples) // MAX_CALIBRATION_EXAMPLES + 1]
    center = encoded.gather_views([example.mention.span for example in sample]).mean(dim=0)

    def get_views(batch: TaggerExamples) -> Tensor:
        return normalize_views(
            encoded.gather_views([example.mention.span for example in batch]), center
        )

    topics = torch.cat(
        [pool_topical_views(get_views(batch)) for batch in split_into_batches(examples)]
    )
    features = SenseFeatures(glosses, wordnet_vectors, examples, topics)
    detection_task = MentionDetectionTask(
        list(iter_noun_examples(corpus, senses)), senses, glosses, get_views
    )
    classification_task = SenseClassificationTask(examples, senses, features, get_views)
    detector = yield from fit(run, detection_task)
    classifier = yield from fit(run, classification_task)
    with torch.no_grad():
        scores = detection_task.evaluate_model(detector) | classification_task.evaluate_model(
            classifier
        )

    weights = compress_weights(
        encoder.name, detector.cpu(), classifier.cpu(), features, center, get_views(sample)
    )
    weights.save_arrays(run.directory / WEIGHTS_FILE)
    yield MessageLogged(f"The weights are in {run.directory / WEIGHTS_FILE}")
    yield ResultReported(scores)
