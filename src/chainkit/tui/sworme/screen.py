"""The SWORME screen: rankings in any sentence, a run's trials, and the dataset."""

from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from chainkit.tasks.sworme.datasets.dataset import Dataset, list_datasets
from chainkit.text import sanitize_line
from chainkit.tui.keymap import create_binding
from chainkit.tui.sworme.dataset_view import DatasetView
from chainkit.tui.sworme.examples import ExampleSentence
from chainkit.tui.sworme.sentence_view import SentenceView
from chainkit.tui.sworme.trials_view import TrialsView
from chainkit.tui.sworme.view import SwormeView
from chainkit.tui.widgets.page import Page


class ViewBar(Widget):
    """Shows a tab for each view of `page`, and the current view's status text."""

    DEFAULT_CSS = """
    ViewBar { height: 1; background: $surface; text-wrap: nowrap; }
    ViewBar > .view-bar--current { color: $primary; text-style: bold underline; }
    """
    COMPONENT_CLASSES = {"view-bar--current"}
    ALLOW_SELECT = False

    def __init__(self, page: "SwormeScreen") -> None:
        super().__init__()
        self.page = page
        self.auto_links = False

    def render(self) -> Text:
        screen, bar = self.page, Text(no_wrap=True, overflow="ellipsis")
        current = self.get_component_rich_style("view-bar--current", partial=True)
        for name, view in screen.views.items():
            click = Style(meta={"@click": f"screen.show_view('{name}')"})
            bar.append(
                f" {screen.app.keymap.format_short_key(f'sworme.{name}-view')} ",
                click + Style(dim=True),
            )
            bar.append(view.NAME, click + current if view is screen.current_view else click).append(
                "  "
            )
        note = Text(sanitize_line(screen.current_view.status_text) + " ")
        return bar.append(" " * (self.size.width - bar.cell_len - note.cell_len)) + note


class SwormeScreen(Page):
    """Contains the sentence, trial and dataset views, of which one is visible."""

    PAGE_NAME = "sworme"
    AUTO_FOCUS = ""
    DEFAULT_CSS = """
    SwormeScreen.-tall QueryPane { height: 7; }
    SwormeScreen.-tall TrialsView TrialSentence { height: 5; }
    SwormeScreen.-tall DatasetView #top { height: 13; }
    SwormeScreen.-wide TrialsView #trials { width: 36; }
    SwormeScreen.-wide DatasetView #words { width: 3fr; }
    """
    BINDINGS = [
        create_binding(str(key), f"show_view('{name}')", f"sworme.{name}-view", description)
        for key, name, description in (
            (1, "sentence", "Any sentence: rank the words that could extend to a meaning"),
            (2, "trials", "Trials: see a run rank held-out words"),
            (3, "dataset", "Dataset: see alternations, their words and usages"),
        )
    ]

    def __init__(self) -> None:
        super().__init__()
        self.sentence_view = SentenceView(self._get_dataset)
        self.trials_view, self.dataset_view = TrialsView(), DatasetView()
        self.views: dict[str, SwormeView] = {
            "sentence": self.sentence_view,
            "trials": self.trials_view,
            "dataset": self.dataset_view,
        }
        self.current_view: SwormeView = self.sentence_view
        self.view_bar = ViewBar(self)
        self._has_opened = False
        for view in self.views.values():
            view.display = False

    @property
    def HELP_TEXT(self) -> str:  # type: ignore[override]
        return self.current_view.HELP_TEXT

    def compose_body(self) -> ComposeResult:
        yield self.view_bar
        yield from self.views.values()

    def activate_page(self) -> None:
        """Show the run that the Runs screen requested, if any.

        Otherwise, the first activation shows the trials if there is a run, or else the dataset if
        there is one.
        """
        view = self.current_view
        if run := self.app.screen_options.pop(self.PAGE_NAME, None):
            view = self.trials_view
            self.trials_view.monitor_runs(run)
        elif not self._has_opened and self.trials_view.list_sworme_runs():
            view = self.trials_view
        elif not self._has_opened and list_datasets(self.workspace.project):
            view = self.dataset_view
        self._has_opened = True
        self._switch_view(view)

    def deactivate_page(self) -> None:
        self.current_view.deactivate_view()

    def action_show_view(self, name: str) -> None:
        if self.views[name] is not self.current_view:
            self._switch_view(self.views[name])

    def _switch_view(self, view: SwormeView) -> None:
        if view is not self.current_view:
            self.current_view.deactivate_view()
            self.current_view.display = False
        self.current_view, view.display = view, True
        view.restore_focus()
        view.activate_view()
        self.view_bar.refresh()

    def _get_dataset(self) -> Dataset | None:
        return self.dataset_view.dataset or next(iter(list_datasets(self.workspace.project)), None)

    def on_sworme_view_status_changed(self) -> None:
        self.view_bar.refresh()

    def on_dataset_view_rank_requested(self, event: DatasetView.RankRequested) -> None:
        self.sentence_view.set_example(ExampleSentence.from_usage(event.usage))
        self._switch_view(self.sentence_view)
