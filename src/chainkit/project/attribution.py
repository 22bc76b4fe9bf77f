"""Attributing imported words to a source when the file names no annotator."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from chainkit.chains.model import Word
from chainkit.chains.source import InMemorySource, Metadata, Source
from chainkit.errors import UsageError
from chainkit.project import submissions
from chainkit.project.database import Project
from chainkit.project.revisions import is_subsumed
from chainkit.text import format_list

_ORIGIN_PROPERTY = "import origin: "


class AnnotationFile(InMemorySource):
    """The words of an annotation file, with flags that describe its format."""

    def __init__(
        self,
        name: str,
        words: Iterable[Word],
        metadata: Metadata | None = None,
        has_known_flags: bool = True,
        is_edges_export: bool = False,
    ) -> None:
        super().__init__(name, words, metadata)
        self.has_known_flags = has_known_flags
        """Whether the format stores the `known` flags of words and senses."""
        self.is_edges_export = is_edges_export
        """Whether it has the file name of an `edges` export, which drops annotators' names."""

    @classmethod
    def from_source(cls, source: Source, words: Iterable[Word] | None = None) -> "AnnotationFile":
        """Return a copy of `source`, with its words replaced by `words` if given."""
        copy = cls(source.name, source if words is None else words, source.metadata)
        if isinstance(source, cls):
            copy.has_known_flags = source.has_known_flags
            copy.is_edges_export = source.is_edges_export
        return copy


def find_copied_words(
    project: Project, path: Path, file: AnnotationFile, source_name: str
) -> set[Word]:
    """Return the unattributed words in `file` that are copies of another source's readings.

    Storing a copy under `source_name` would add a rater who agrees perfectly, and skipping an
    independent reading would bias agreement the other way. Raises UsageError, naming `path`, if the
    file may contain both.
    """
    copies: dict[Word, str] = {}
    changed_forms = []
    has_new_words = has_named_original = False
    is_export = file.is_edges_export
    for word in (word for word in file if not word.annotator):
        history = submissions.load_history(project, form=word.form)
        originals = [
            (version.source, reading)
            for version in history
            for reading in version.readings
            if is_subsumed(word, reading, file.has_known_flags)
        ]
        has_own_history = any(version.source == source_name for version in history)
        if not originals:
            has_new_words = True
            if history and not has_own_history:
                changed_forms.append(word.form)
        elif not has_own_history:
            copies[word] = originals[0][0]
            # Two raters do not write the same free text, or take the same time.
            is_export |= word.has_features or word.seconds is not None
            has_named_original |= any(reading.annotator for _, reading in originals)
    if copies and changed_forms and is_export:
        sources = list(dict.fromkeys(copies.values()))
        raise UsageError(
            f"Cannot determine the annotator of {path}",
            f"It names no annotator. It matches the work of {format_list(sources)} on "
            f"{format_list([word.form for word in copies])}, and differs on "
            f"{format_list(changed_forms)}. If all of it is one annotator's work, use --as with "
            "their name. An edited export of several annotators' work must be in the csv or "
            "chainnet format, which keep names.",
        )
    if not has_new_words or (not changed_forms and (is_export or has_named_original)):
        return set(copies)
    return set()


def record_origin(
    project: Project, source_name: str, path: Path, replaced_forms: Sequence[str]
) -> None:
    """Record the directory of `path`, the file that `source_name` is named after.

    Raises UsageError if `replaced_forms` is not empty and the source was first imported from a
    different directory.
    """
    origin = submissions.compute_digest(bytes(path.resolve().parent)).encode()
    recorded = project.get_property(_ORIGIN_PROPERTY + source_name)
    if replaced_forms and recorded not in (None, origin):
        raise UsageError(
            f"Cannot determine the annotator of {path}",
            f"It names no annotator, and would replace {format_list(replaced_forms)} in the source "
            f"{source_name}, which came from a file of the same name in another directory. Use "
            f"--as {source_name} if it is a revision, or --as with a new name if it is another "
            "rater's work.",
        )
    project.set_property(_ORIGIN_PROPERTY + source_name, recorded or origin)
