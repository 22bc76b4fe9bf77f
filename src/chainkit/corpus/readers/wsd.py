"""The WSD evaluation framework's XML format (Raganato et al. 2017) and its key files."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from chainkit.chains.sense_key import is_sense_key
from chainkit.corpus.readers.lines import iter_nonblank_lines, open_corpus_file
from chainkit.corpus.sentences import MAX_SENTENCE_TOKENS, Sentence, Token
from chainkit.errors import make_read_error
from chainkit.formats.xml_stream import XmlReader

KeysByInstance = Mapping[str, tuple[str, ...]]
"""Sense keys by instance id."""


def find_key_file(xml_path: Path) -> Path | None:
    """Return the key file next to `xml_path`, such as `NAME.gold.key.txt` for `NAME.data.xml`."""
    stem = xml_path.stem.removesuffix(".data")
    suffixes = (".gold.key.txt", ".key.txt", ".gold.key", ".key", ".keys")
    return next(
        filter(Path.is_file, (xml_path.with_name(stem + suffix) for suffix in suffixes)), None
    )


def read_keys(path: Path) -> KeysByInstance:
    """Parse the key file `path`, merging the lines that repeat an instance id."""
    keys: dict[str, tuple[str, ...]] = {}
    for line_number, line in iter_nonblank_lines(path):
        instance_id, *raw_keys = line.split()
        senses = tuple(map(str.lower, raw_keys))
        if not senses or not all(map(is_sense_key, senses)):
            cause = "Expected an instance's id and its sense keys, such as"
            raise make_read_error(path, f"{cause}\nd000.s000.t000 neck%1:08:00::", line_number)
        keys[instance_id] = tuple(dict.fromkeys(keys.get(instance_id, ()) + senses))
    return keys


def encode_key_lines(sentence: Sentence) -> bytes:
    """Encode one key file line for each tagged instance in `sentence`."""
    tagged = ((t.id, t.key, *t.other_keys) for t in sentence.tokens if t.id and t.key)
    return "".join(" ".join(fields) + "\n" for fields in tagged).encode()


def read_wsd(path: Path, keys: KeysByInstance | None = None) -> Iterator[Sentence]:
    """Yield the sentences in `path`. Instances become tokens with an id and senses from `keys`."""
    reader = _WsdReader(path, keys or {})
    with open_corpus_file(path) as file:
        for _ in reader.parse_stream(file):
            yield from reader.completed_sentences
            reader.completed_sentences.clear()
    if not reader.has_sentence:
        raise make_read_error(
            path, "It has no <sentence>, so it is not in the WSD evaluation format."
        )


class _WsdReader(XmlReader):
    def __init__(self, path: Path, keys: KeysByInstance) -> None:
        super().__init__(path)
        self.keys = keys
        self.completed_sentences: list[Sentence] = []
        self.has_sentence = False
        self._sentence_id: str | None = None
        self._tokens: list[Token] = []
        self._attributes: dict[str, str] = {}

    def handle_start_tag(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "sentence":
            self.has_sentence = True
            self._sentence_id, self._tokens = attributes.get("id"), []
        elif tag in ("wf", "instance"):
            if tag == "instance" and not attributes.get("id"):
                raise self.make_error("An <instance> has no id.")
            self._attributes = attributes
            self.begin_text()

    def handle_end_tag(self, tag: str) -> None:
        if tag == "sentence":
            self.completed_sentences.append(Sentence(tuple(self._tokens), self._sentence_id))
        elif tag in ("wf", "instance"):
            if len(self._tokens) == MAX_SENTENCE_TOKENS:
                raise self.make_error(f"The limit is {MAX_SENTENCE_TOKENS:,} tokens per sentence.")
            instance_id = self._attributes.get("id") if tag == "instance" else None
            self._tokens.append(self._build_token(instance_id))

    def _build_token(self, instance_id: str | None) -> Token:
        senses = self.keys.get(instance_id or "", ())
        return Token(
            " ".join((self.end_text() or "").replace("_", " ").split()),
            senses[0] if senses else None,
            lemma=self._attributes.get("lemma", "").replace("_", " ") or None,
            pos=self._attributes.get("pos", "").upper() or None,
            id=instance_id,
            other_keys=senses[1:],
        )
