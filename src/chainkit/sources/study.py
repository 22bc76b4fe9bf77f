"""The pickled raw annotations of the ChainNet paper's agreement study (§4.3).

Only the pinned files are read, after checksum verification, and unpickling imports no module.
"""

import pickle
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from chainkit import downloads
from chainkit.chains.model import Feature, Label, Sense, Verdict, Word
from chainkit.chains.source import Metadata, Source
from chainkit.errors import UsageError
from chainkit.evaluation.agreement.raters import Rater, RaterPanel
from chainkit.project.names import REPEAT_SUFFIX
from chainkit.sources.context import SourceContext
from chainkit.sources.names import STUDY
from chainkit.text import normalize_form

ANNOTATORS = tuple(f"{STUDY}:annotator0{number}" for number in (1, 2, 3))
AUTHOR = f"{STUDY}:author"
SOURCE_NAMES = (*ANNOTATORS, AUTHOR, *(name + REPEAT_SUFFIX for name in ANNOTATORS))

_EXCLUDED_QUEUES = ("screener", "edits:1d0")
"""The queues of the screening task and of the guidelines' examples."""
_RECORD_CLASS_NAMES = {
    *("WordForm", "Sense", "NewFeature", "KeptFeature", "LostFeature", "ModifiedFeature"),
    *("date", "datetime", "timedelta", "tzoffset", "tzutc"),
}
_ENUM_CLASSES = {"SenseLabel": Label, "FeatureLabel": Verdict}


def list_names(context: SourceContext) -> list[str]:
    """Return the study's source names if they open without a download, or else an empty list."""
    return list(SOURCE_NAMES) if downloads.is_dataset_available(STUDY) else []


def open_source(context: SourceContext, name: str) -> Source:
    """Open the study source `name`, downloading the study if necessary."""
    if name not in SOURCE_NAMES:
        raise UsageError(
            f"No source is called “{name}”", f"Available sources: {', '.join(SOURCE_NAMES)}."
        )
    rater = name.split(":")[1]
    queues = _load_pickle(downloads.fetch_dataset(STUDY, context.progress) / f"{rater}.pkl")
    is_repeat = name.endswith(REPEAT_SUFFIX)
    records = {
        form: record
        for queue, words in queues.items()
        if queue not in _EXCLUDED_QUEUES and queue.startswith(f"{rater}:i") == is_repeat
        for form, record in words.items()
    }
    return StudySource(name, records)


def build_inter_annotator_panel(context: SourceContext) -> RaterPanel:
    """Build a panel of the three annotators and the author, on the author's 100 words."""
    forms = context.open_source(AUTHOR).forms()
    return RaterPanel([[_build_rater(context, name, forms) for name in (*ANNOTATORS, AUTHOR)]])


def build_intra_annotator_panel(context: SourceContext) -> RaterPanel:
    """Build a panel that compares each annotator's 100 repeats with their first pass."""
    groups = []
    for name in ANNOTATORS:
        forms = context.open_source(name + REPEAT_SUFFIX).forms()
        groups.append(
            [
                _build_rater(context, source_name, forms)
                for source_name in (name, name + REPEAT_SUFFIX)
            ]
        )
    return RaterPanel(groups, is_intra_annotator=True)


def _build_rater(context: SourceContext, name: str, forms: list[str]) -> Rater:
    source = context.open_source(name)
    return Rater(name, [source[form] for form in forms], source.metadata)


class StudySource(Source):
    """One rater's annotations, converted on access from the unpickled `records`."""

    def __init__(self, name: str, records: Mapping[str, Any]) -> None:
        self.name = name
        self._records = {normalize_form(form): record for form, record in records.items()}

    @property
    def metadata(self) -> Metadata:
        return {
            "resource": f"ChainNet's agreement study, {self.name.partition(':')[2]}",
            "author": "Rowan Hall Maudslay",
        }

    def forms(self) -> list[str]:
        return [record.word_string for record in self._records.values()]

    def readings(self, form: str) -> tuple[Word, ...]:
        record = self._records.get(normalize_form(form))
        return () if record is None else (_convert_word(record),)


class _PickledRecord:
    """A placeholder that receives the attributes of a pickled object and has no behavior."""

    def __init__(self, *arguments: object) -> None:
        pass


class RestrictedUnpickler(pickle.Unpickler):
    """An unpickler that maps the study's classes to placeholders and rejects all other globals."""

    def find_class(self, module: str, name: str) -> Any:
        if name in _RECORD_CLASS_NAMES:
            return _PickledRecord
        if name in _ENUM_CLASSES:
            return SimpleNamespace(members=_ENUM_CLASSES[name].__members__)
        if (module, name) == ("builtins", "getattr"):  # pickle stores enum members as getattr calls
            return lambda enum, member: enum.members[member]
        raise pickle.UnpicklingError(f"{module}.{name} is not allowed in a study file")


@lru_cache(maxsize=1)  # a rater's first pass and repeats are in one file
def _load_pickle(path: Path) -> Any:
    with path.open("rb") as file:
        return RestrictedUnpickler(file).load()


def _convert_word(record: Any) -> Word:
    return Word(
        form=record.word_string,
        known=record.known,
        annotator=record.annotator_id,
        seconds=record.annotation_time,
        senses=tuple(map(_convert_sense, record.senses)),
    )


def _convert_sense(record: Any) -> Sense:
    return Sense(
        id=record.sense_id,
        form=record.word_string,
        definition=record.definition,
        key=record.wordnet_sense_id,
        label=record.label,
        parent=record.parent and record.parent.sense_id,
        known=record.is_known,
        virtual=record.is_virtual,
        split=record.is_mixed,
        features=tuple(map(_convert_feature, record.features)),
    )


def _convert_feature(record: Any) -> Feature:
    if record.label is Verdict.NEW:
        return Feature(record.feature_id, record.feature_string, Verdict.NEW)
    original = _convert_feature(record.source_feature)
    text = original.text if record.label is Verdict.KEPT else None
    text = getattr(record, "edited_feature_string", text)
    return Feature(record.feature_id, text, record.label, original.id, original.text)
