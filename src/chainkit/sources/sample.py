"""The model-labelled sample, in three readings. docs/browse.md describes data/sample.tsv."""

from typing import NamedTuple

from msgspec.structs import replace

from chainkit.chains import edits
from chainkit.chains.model import MODEL_LABELLED, Label, Sense, Verdict, Word
from chainkit.chains.source import Metadata, Source
from chainkit.errors import UsageError
from chainkit.sources.context import SourceContext
from chainkit.storage.paths import get_package_data_path
from chainkit.text import normalize_form

SAMPLE_READINGS = {"sample": "1", "sample:2": "2", "sample:3": "3"}
_VERDICTS = {"=": Verdict.KEPT, "-": Verdict.LOST, "~": Verdict.MODIFIED}
_ABSENT_LABEL = "absent"


class _SampleRow(NamedTuple):
    word: str
    reading: str
    sense: str
    key: str
    label: str
    parent: str
    features: str
    definition: str


def list_names(context: SourceContext) -> list[str]:
    """Return the source names of the three readings."""
    return list(SAMPLE_READINGS)


def open_source(context: SourceContext, name: str) -> Source:
    """Open the sample reading `name`. Raise UsageError if the project does not use WordNet."""
    if name not in SAMPLE_READINGS:
        raise UsageError(
            f"No source is called “{name}”", f"Available sources: {', '.join(SAMPLE_READINGS)}."
        )
    if not context.uses_wordnet:
        raise UsageError(
            "The sample is unavailable",
            "It annotates WordNet senses, but this project has a custom lexicon.",
        )
    return SampleSource(context, name)


class SampleSource(Source):
    """One reading of the sample. Each word is joined with the lexicon on first access."""

    def __init__(self, context: SourceContext, name: str) -> None:
        self.name = name
        self._context = context
        self._words: dict[str, Word] = {}
        self._rows: dict[str, dict[str, _SampleRow]] = {}
        for line in get_package_data_path("sample.tsv").read_text("utf-8").splitlines()[1:]:
            row = _SampleRow(*line.split("\t"))
            # A later reading lists only the senses where it differs from the first.
            if row.reading in ("1", SAMPLE_READINGS[name]):
                self._rows.setdefault(row.word, {})[row.sense] = row

    @property
    def metadata(self) -> Metadata:
        return {"resource": f"chainkit {self.name}, {MODEL_LABELLED}", "lexicon": "WordNet 3.0"}

    def forms(self) -> list[str]:
        return [form for form in self._rows if self._get_lexicon_word(form)]

    def readings(self, form: str) -> tuple[Word, ...]:
        form = normalize_form(form)
        if form not in self._words:
            if (lexicon_word := self._get_lexicon_word(form)) is None:
                return ()
            rows = {key: row for key, row in self._rows[form].items() if row.label != _ABSENT_LABEL}
            word = replace(lexicon_word, annotator=f"{MODEL_LABELLED} {self.name}")
            self._words[form] = _apply_features(_apply_chains(word, rows), rows)
        return (self._words[form],)

    def _get_lexicon_word(self, form: str) -> Word | None:
        """Return the lexicon's word, or None if it lacks a sense that the sample refers to."""
        if form not in self._rows or (word := self._context.lexicon.get_word(form)) is None:
            return None
        required_keys = {row.key for row in self._rows[form].values() if row.key}
        return word if required_keys <= {sense.key for sense in word.senses} else None


def _apply_chains(word: Word, rows: dict[str, _SampleRow]) -> Word:
    senses_by_key = {sense.key: sense for sense in word.senses}
    positions = {key: index for index, key in enumerate(senses_by_key)}
    senses = []
    for row in sorted(
        rows.values(), key=lambda row: (positions.get(row.key, len(senses_by_key)), row.sense)
    ):
        sense = senses_by_key[row.key] if row.key else Sense(id="", form=word.form, definition="")
        senses.append(
            replace(
                sense,
                id=row.sense,
                definition=row.definition or sense.definition,
                label=Label(row.label),
                parent=row.parent or None,
                virtual=not row.key,
                split=bool(row.key and row.definition),
            )
        )
    return replace(word, senses=tuple(senses))


def _apply_features(word: Word, rows: dict[str, _SampleRow]) -> Word:
    """Add the features in `rows`. Each row lists judgements first, in the parent's order."""
    for _, sense in list(word.walk()):
        parent_features = iter(word.sense(sense.parent).live_features if sense.parent else ())
        for entry in filter(None, rows[sense.id].features.split("|")):
            sign, text = entry[0], entry[1:]
            if sign == "+":
                word = edits.add_feature(word, sense.id, text)
            else:
                word = edits.judge_feature(
                    word, sense.id, next(parent_features).id, _VERDICTS[sign], text
                )
    return word
