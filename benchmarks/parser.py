"""Time parsing all polysemous nouns, with their embeddings cached.

The cache is filled with random vectors, which take as long to parse as real ones and save minutes
of encoding.
"""

import json

from benchmarks.inputs import run_in_subprocess
from benchmarks.terminal import measure_command
from benchmarks.timing import create_temporary_home

EMBEDDING_SIZE = 384


def fill_cache() -> None:
    """Store a random embedding for every text that the default parser encodes."""
    import numpy as np

    from chainkit.tasks.parser.config import ParserConfig
    from chainkit.tasks.parser.modeling.features import FeatureExtractor
    from chainkit.training.embeddings import SentenceEncoder
    from chainkit.workspace import Workspace

    class RandomEncoder(SentenceEncoder):
        def _compute_embeddings(self, texts, progress):
            vectors = (
                np.random.default_rng(0).normal(size=(len(texts), EMBEDDING_SIZE))
                / EMBEDDING_SIZE**0.5
            )
            yield dict(zip(texts, vectors.astype(np.float16), strict=True))

    lexicon = Workspace.open().lexicon
    texts = FeatureExtractor(lexicon, ParserConfig()).collect_texts(
        lexicon.get_facts_by_form(min_senses=2)
    )
    RandomEncoder(*ParserConfig().encoders).embed_texts(texts)


def main() -> None:
    with create_temporary_home() as home:
        run_in_subprocess(fill_cache)
        result = measure_command("parser", "predict", "--all", "-o", home / "all.json", "--json")
    result.report_time(
        f"parser predict --all, {json.loads(result.output)['words']:,} words", at_most=60
    )


if __name__ == "__main__":
    main()
