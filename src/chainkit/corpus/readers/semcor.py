"""SemCor 3.0, the part of the Brown corpus that Princeton's annotators tagged with senses."""

import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree import ElementTree

from chainkit import downloads
from chainkit.corpus.sentences import Sentence, Token
from chainkit.progress import ProgressCallback, ignore_progress

SEMCOR = "semcor"
ANNOTATORS = "SemCor's annotators"
_POS_BY_PENN_PREFIX = {"NN": "NOUN", "VB": "VERB", "JJ": "ADJ", "RB": "ADV"}


def read_semcor(
    progress: ProgressCallback = ignore_progress, nouns_only: bool = False
) -> Iterator[Sentence]:
    """Yield SemCor's sentences, downloading the corpus if necessary.

    Ids combine the document and the sentence number: `br-a01.1`. `nouns_only` skips the 166
    documents in which only verbs are tagged. Some sense keys no longer exist in WordNet 3.0.
    """
    with zipfile.ZipFile(downloads.fetch_dataset(SEMCOR, progress) / "semcor.zip") as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".xml"))
        names = [name for name in names if not (nouns_only and "/brownv/" in name)]
        for file_index, name in enumerate(names):
            progress("Reading SemCor", file_index, len(names))
            document_id = PurePosixPath(name).stem
            # The archive's checksum is verified, so the hardened XML reader is unnecessary.
            for sentence in ElementTree.fromstring(archive.read(name)).iter("s"):
                tokens = tuple(map(_parse_token, sentence))
                yield Sentence(tokens, f"{document_id}.{sentence.get('snum')}", ANNOTATORS)
        progress("Reading SemCor", len(names), len(names))


def _parse_token(element: ElementTree.Element) -> Token:
    text = (element.text or "").replace("_", " ")
    penn_tag = element.get("pos", "")
    pos = "PROPN" if penn_tag.startswith("NNP") else _POS_BY_PENN_PREFIX.get(penn_tag[:2])
    lemma, senses = element.get("lemma"), element.get("lexsn")
    if not (lemma and senses):
        return Token(text, pos=pos)
    key, *other_keys = (f"{lemma}%{sense}" for sense in senses.split(";"))
    return Token(text, key, lemma=lemma.replace("_", " "), pos=pos, other_keys=tuple(other_keys))
