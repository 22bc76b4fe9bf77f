"""Blocking loaders for the Browse screen, which it runs in background threads."""

__lazy_modules__ = ["chainkit.lexicon.search", "chainkit.sources"]

from collections.abc import Callable

from chainkit.lexicon.search import SearchIndex
from chainkit.sources import published
from chainkit.workspace import Workspace


def load_search(
    workspace: Workspace, source_name: str, previous_search: SearchIndex | None
) -> SearchIndex:
    """Return a search index for `source_name`, reusing `previous_search` if it has that source."""
    source = workspace.open_source(source_name)
    workspace.look_up_word("", source_name)  # preloads every fallback source
    if workspace.uses_wordnet:
        workspace.load_meta_senses()
    if previous_search is not None and previous_search.source is source:
        return previous_search
    search = SearchIndex(workspace.lexicon, source)
    search.load_indexes()
    return search


def fetch_published(workspace: Workspace, show_progress: Callable[[str], None]) -> str | None:
    """Download the published ChainNet if needed, passing progress text to `show_progress`.

    Returns None if it is available, and otherwise instructions for obtaining it.
    """
    last_text = ""

    def report_progress(task: str, done: int, total: int | None) -> None:
        nonlocal last_text
        if (text := f"{task}… {done / total:.0%}" if total else f"{task}…") != last_text:
            show_progress(last_text := text)

    is_available = published.try_fetch_chainnet(Workspace(workspace.project, report_progress))
    return None if is_available else published.get_download_hint()
