"""`Source` implementations backed by a project's submissions."""

from collections.abc import Iterable, Iterator, Sequence

from chainkit.chains.model import Word
from chainkit.chains.source import Metadata, Source
from chainkit.project import submissions
from chainkit.project.database import Project
from chainkit.project.names import ADJUDICATED, REPEAT_SUFFIX, SCREENING_SUFFIX, WHOLE_PROJECT
from chainkit.project.submissions import FIRST_PASS, REPEAT, SCREENING, Submission

_RESOURCE_PREFIX = "chainkit: "


def format_source_name(source: str, round: int) -> str:
    """Return `source` with the suffix of `round`, e.g. `ana:repeat`."""
    return source + {REPEAT: REPEAT_SUFFIX, SCREENING: SCREENING_SUFFIX}.get(round, "")


def list_project_sources(project: Project) -> dict[str, Source]:
    """Return by name a source for the whole `project`, then one per stored source and round."""
    rows = project.fetch_rows(
        "SELECT DISTINCT source, round FROM submission ORDER BY source, round"
    )
    sources = [ProjectSource(project), *(ProjectSource(project, *row) for row in rows)]
    return {source.name: source for source in sources} if rows else {}


def merge_credits(name: str, credits: Iterable[Metadata | None]) -> Metadata:
    """Merge `credits` into metadata for the resource `name`, flattening and deduplicating them."""
    file_credits: list[Metadata] = []
    for credit in filter(None, credits):
        nested_credits = str(credit.get("resource")).startswith(_RESOURCE_PREFIX) and credit.get(
            "sources"
        )
        file_credits += (
            f
            for f in (nested_credits if isinstance(nested_credits, list) else [credit])
            if f not in file_credits
        )
    return {
        "resource": _RESOURCE_PREFIX + name,
        **({"sources": file_credits} if file_credits else {}),
    }


class ProjectSource(Source):
    """The latest submissions of `owner` in `round`.

    If `owner` is None, a word has its adjudicated readings if any, and otherwise all annotators'.
    """

    def __init__(self, project: Project, owner: str | None = None, round: int = FIRST_PASS) -> None:
        self.project = project
        self.owner = owner
        self.round = round
        self.name = WHOLE_PROJECT if owner is None else format_source_name(owner, round)

    @property
    def metadata(self) -> Metadata:
        """The metadata of the one file that all words came from, or else the merged credits."""
        credits = submissions.load_credits(self.project, self.owner, self.round)
        if len(credits) == 1 and credits[0] is not None:
            return credits[0]
        return merge_credits(self.name, credits)

    def forms(self) -> list[str]:
        return submissions.list_forms(self.project, self.owner, self.round)

    def get_submissions(self, form: str | None = None) -> list[Submission]:
        """Return the current submissions of the word `form`, or of all words if it is None."""
        current = submissions.load_latest(self.project, self.owner, form, self.round)
        if form is not None and current:
            spelling = form if any(s.word.form == form for s in current) else current[0].word.form
            current = [s for s in current if s.word.form == spelling]
        adjudicated_forms = {s.word.form for s in current if s.source == ADJUDICATED}
        return [
            s for s in current if s.source == ADJUDICATED or s.word.form not in adjudicated_forms
        ]

    def readings(self, form: str) -> tuple[Word, ...]:
        return tuple(_iter_readings(self.get_submissions(form)))

    def __iter__(self) -> Iterator[Word]:
        return _iter_readings(self.get_submissions())


def _iter_readings(current: Sequence[Submission]) -> Iterator[Word]:
    return (word for submission in current for word in submission.readings)
