"""Dependency parsing with spaCy, required only for verb and adjective usages."""

__lazy_modules__ = ["importlib.util"]

from collections.abc import Sequence
from importlib.util import find_spec

from chainkit.corpus.usages import ParsedWord
from chainkit.errors import ChainkitError

SPACY_MODEL = "en_core_web_sm"
_DOWNLOAD_COMMAND = f"python -m spacy download {SPACY_MODEL}"
_NOUNS_ONLY_HINT = "Or add `--pos n` to use only nouns, which does not require spaCy."


def require_spacy() -> None:
    """Raise `ChainkitError` if spaCy or its English model is not installed."""
    if find_spec("spacy") is None:
        raise ChainkitError(
            "Verbs and adjectives need spaCy",
            f"In chainkit's checkout, run\n  pip install '.[corpus]'\n"
            f"  {_DOWNLOAD_COMMAND}\n{_NOUNS_ONLY_HINT}",
        )
    if find_spec(SPACY_MODEL) is None:
        raise ChainkitError(
            "spaCy has no English model", f"Run\n  {_DOWNLOAD_COMMAND}\n{_NOUNS_ONLY_HINT}"
        )


class DependencyParser:
    """spaCy's English pipeline. `name` is the model's name and version."""

    def __init__(self) -> None:
        require_spacy()
        import spacy

        self._nlp = spacy.load(SPACY_MODEL, exclude=["ner", "senter"])
        self.name = f"{SPACY_MODEL} {self._nlp.meta['version']}"

    def __call__(self, sentences: Sequence[list[str]]) -> list[list[ParsedWord]]:
        """Parse pre-tokenized `sentences`, preserving their token and sentence boundaries."""
        from spacy.tokens import Doc

        with self._nlp.memory_zone():  # otherwise the vocabulary grows with the corpus
            docs = (
                Doc(self._nlp.vocab, words, sent_starts=[True, *[False] * (len(words) - 1)])
                for words in sentences
            )
            return [
                [ParsedWord(word.lemma_, word.pos_, word.dep_, word.head.i) for word in doc]
                for doc in self._nlp.pipe(docs, batch_size=64)
            ]
