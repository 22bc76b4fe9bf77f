"""A log of the readings that each user has viewed, which submissions record."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from chainkit.errors import ChainkitError
from chainkit.project.database import Project
from chainkit.project.inventory import has_own_lexicon
from chainkit.storage.paths import get_default_project_directory

_SHARED_SOURCES = ("chainnet", "model", "sample", "study")
"""The sources that are identical in every project that uses WordNet."""


def record_views(project: Project, viewer: str, views: Iterable[tuple[str, str]]) -> None:
    """Record that `viewer` has viewed each (word form, source name) pair in `views`."""
    with project.begin_transaction() as db:
        rows = [(viewer.casefold(), form, source) for form, source in views]
        db.executemany("INSERT OR IGNORE INTO sighting VALUES (?, ?, ?)", rows)


def get_viewed_sources(project: Project, viewers: Collection[str], form: str) -> set[str]:
    """Return the sources whose reading of the word `form` any of `viewers` has viewed."""
    sql = "SELECT source FROM sighting WHERE viewer = ? AND form = ?"

    def query_sources(queried_project: Project) -> set[str]:
        return {
            name
            for viewer in viewers
            for (name,) in queried_project.fetch_rows(sql, (viewer.casefold(), form))
        }

    sources = query_sources(project)
    # A lookup without --project is logged in the default project, not the one being annotated.
    default_project = Project(get_default_project_directory())
    if default_project.directory != project.directory and not has_own_lexicon(project):
        with suppress(ChainkitError):
            sources |= {
                name
                for name in query_sources(default_project)
                if name.partition(":")[0] in _SHARED_SOURCES
            }
    return sources
