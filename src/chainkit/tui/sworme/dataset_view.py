"""The Dataset view: alternations, their words, and each word's usages in both meta-senses."""

from collections import Counter
from functools import partial

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.message import Message

from chainkit.chains.pos import NOUN
from chainkit.chains.sense_key import get_key_lemma
from chainkit.corpus.usages import POS_NAMES
from chainkit.drawing.styled_text import Line, Span, render_rich_text, truncate_line
from chainkit.errors import ChainkitError
from chainkit.lexicon.meta_senses import format_meta_sense
from chainkit.tasks.sworme.datasets.dataset import (
    TAG_SOURCE_LABELS,
    Dataset,
    DatasetWord,
    UsageRecord,
    list_datasets,
)
from chainkit.tasks.sworme.datasets.description import describe_dataset
from chainkit.text import escape_control_characters, format_count, normalize_form, sanitize_line
from chainkit.tui.background import run_in_daemon_thread
from chainkit.tui.commands import run_command
from chainkit.tui.keymap import create_binding
from chainkit.tui.sworme import lists
from chainkit.tui.sworme.view import SwormeView
from chainkit.tui.widgets.dialogs import Choice, PickerDialog, TextDialog
from chainkit.tui.widgets.line_list import LineList
from chainkit.tui.widgets.theme_styles import get_role_styles

MAX_USAGES = 500
MAX_CHOICES = 60
BUILD_PRESETS = {
    "semcor": "with verbs and adjectives; needs spaCy, takes a minute or two",
    "semcor --pos n": "nouns alone; takes seconds",
    "wordnet-examples --pos n": "very small, and needs no download",
}


class DatasetView(SwormeView):
    """Browses and builds the project's SWORME datasets."""

    NAME = "Dataset"
    HELP_TEXT = (
        "An alternation is a pair of meta-senses that many words have both of. A noun has its "
        "sense's meta-sense. A verb or an adjective takes that of its noun, which is underlined."
    )
    DEFAULT_CSS = """
    DatasetView #top { height: 7; }
    DatasetView #alternations { width: 3fr; }
    DatasetView #words { width: 2fr; }
    DatasetView UsageList { height: 1fr; }
    """
    BINDINGS = [
        create_binding("slash", "find_word", "sworme.find", "Find a word of the dataset", "Find"),
        create_binding(
            "r", "rank_usage", "sworme.rank", "Rank other words in the usage's sentence", "Rank"
        ),
        create_binding("b", "browse_word", "sworme.browse", "See the noun in Browse", "Browse"),
        create_binding(
            "i",
            "show_description",
            "sworme.about",
            "The dataset's origin, counts and thresholds",
            "About",
        ),
        create_binding(
            "d", "choose_dataset", "sworme.dataset", "Switch to another dataset", "Dataset"
        ),
        create_binding("n", "build_dataset", "sworme.new", "Build a dataset", "New"),
        create_binding(
            "escape,left", "focus_parent_list", "sworme.back", "Back to the previous list", "Back"
        ),
    ]

    class RankRequested(Message):
        """Posted to rank candidates in the sentence of `usage`."""

        def __init__(self, usage: UsageRecord) -> None:
            super().__init__()
            self.usage = usage

    def __init__(self) -> None:
        super().__init__()
        self.alternation_list = lists.ParentList(
            lists.render_alternation_header, lists.render_alternation_row, id="alternations"
        )
        self.word_list = lists.ParentList(
            self._render_word_header, lists.render_word_row, id="words"
        )
        self.usage_lists = [
            lists.UsageList(
                partial(self._render_usage_header, index), lists.render_usage_row, id=name
            )
            for index, name in enumerate(("first", "second"))
        ]
        self.dataset: Dataset | None = None
        self._is_loading_dataset = False
        self._is_building = False
        self._word: str | None = None

    def compose_body(self) -> ComposeResult:
        yield Horizontal(self.alternation_list, self.word_list, id="top")
        yield from self.usage_lists

    def activate_view(self) -> None:
        if self.dataset:
            self._sync_current_word()
        elif not (self._is_loading_dataset or self._is_building):
            self._open_newest_dataset()

    # Datasets

    def _open_newest_dataset(self) -> None:
        if datasets := list_datasets(self.workspace.project):
            self._open_dataset(datasets[0])
        elif self.has_meta_senses():
            self.show_notice().show_message(
                "No dataset yet",
                "A dataset holds words that alternate between two meta-senses, as\n"
                "chicken does between animal and food, with sentences for each.",
                f"Press `{self.app.keymap['sworme.new']}` to build one from SemCor, "
                "or in a shell from your own text:",
                "`chainkit sworme build --corpus book.txt`",
            )

    def _open_dataset(self, dataset: Dataset) -> None:
        self.dataset, self._is_loading_dataset = None, True
        self.show_notice().show_spinner(sanitize_line(f"Reading {dataset.name}…"))
        self._load_dataset(dataset)

    @work(exclusive=True, group="load")
    async def _load_dataset(self, dataset: Dataset) -> None:
        try:
            await run_in_daemon_thread(dataset.preload_indexes)
        except ChainkitError as error:
            self.show_notice().show_error(error)
        else:
            self._show_dataset(dataset)
        self._is_loading_dataset = False

    def _show_dataset(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.show_content(self.alternation_list)
        count_text = format_count(dataset.metadata.alternation_count, "alternation")
        self.alternation_list.border_title = Text(sanitize_line(f"{dataset.name} · {count_text}"))
        self.alternation_list.border_subtitle = TAG_SOURCE_LABELS[dataset.metadata.tagged_by]
        self.alternation_list.show_items(dataset.alternations)
        self._show_words()
        self._word = None
        self._sync_current_word()

    def action_choose_dataset(self) -> None:
        datasets = {dataset.name: dataset for dataset in list_datasets(self.workspace.project)}
        choices = [Choice(name, Text(sanitize_line(name))) for name in datasets]
        current = self.dataset.name if self.dataset else None
        picker = PickerDialog("Which dataset?", choices, current=current)
        self.app.show_dialog(picker, lambda name: self._open_dataset(datasets[name]))

    def action_show_description(self) -> None:
        assert self.dataset
        self.app.push_screen(
            TextDialog("Dataset", Text(escape_control_characters(describe_dataset(self.dataset))))
        )

    def action_build_dataset(self) -> None:
        choices = [
            Choice(preset, Text.assemble(preset, (f"  {description}", "dim")))
            for preset, description in BUILD_PRESETS.items()
        ]
        self.app.show_dialog(
            PickerDialog("chainkit sworme build --corpus …", choices), self._build_dataset
        )

    @work(group="build")
    async def _build_dataset(self, preset: str) -> None:
        def show_progress(task: str) -> None:
            self.show_notice().show_spinner(f"{task}\n\nThe build continues if you leave or quit.")

        self.workers.cancel_group(self, "load")
        self.dataset, self._is_loading_dataset, self._is_building = None, False, True
        show_progress(f"Building from {preset}…")
        project_option = "--project", str(self.workspace.project.directory)
        error_message = await run_command(
            ["sworme", "build", "--corpus", *preset.split(), *project_option], show_progress
        )
        self._is_building = False
        self._open_newest_dataset()
        if error_message:
            self.app.show_notification(error_message, severity="error", timeout=30)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "build_dataset":
            return self.workspace.uses_wordnet and not self._is_building
        if action == "choose_dataset":
            return len(list_datasets(self.workspace.project)) > 1 and not self._is_building
        if action == "focus_parent_list":
            return self.screen.focused in (self.word_list, *self.usage_lists)
        return self.dataset is not None or action not in (
            "find_word",
            "rank_usage",
            "browse_word",
            "show_description",
        )

    # The lists

    def _sync_current_word(self) -> None:
        assert self.dataset
        if self.app.word and self.app.word != self._word:
            self._word = self.app.word
            matches = [
                word for word in self.dataset.words if word.word == normalize_form(self._word)
            ]
            if matches:
                self._select_word(min(matches, key=lambda word: word.pos != NOUN))

    def _select_word(self, word: DatasetWord) -> None:
        self.alternation_list.set_cursor(
            [a.pair for a in self.alternation_list.items].index(word.pair)
        )
        self._show_words(word)
        self.restore_focus(self.word_list)

    def _show_words(self, selected_word: DatasetWord | None = None) -> None:
        alternation = self.alternation_list.current_item
        assert self.dataset and alternation
        words = [word for word in self.dataset.words if word.pair == alternation.pair]
        self.word_list.border_title = format_count(len(words), "word")
        self.word_list.show_items(words, words.index(selected_word) if selected_word else 0)
        self._show_usages()

    def _show_usages(self) -> None:
        word = self.word_list.current_item
        assert self.dataset and word
        totals = word.first_usages, word.second_usages
        with self.app.report_errors():
            for usage_list, code, total in zip(self.usage_lists, word.pair, totals, strict=True):
                usage_list.show_items(self.dataset.read_usages(word, code, MAX_USAGES))
                usage_list.border_title = Text(
                    sanitize_line(f"{word.word} · {format_meta_sense(code)}")
                )
                prefix = f"first {MAX_USAGES} of " * (total > MAX_USAGES)
                usage_list.border_subtitle = prefix + format_count(total, "usage")

    def _render_word_header(self, width: int) -> Line:
        assert self.alternation_list.current_item
        return lists.render_word_header(self.alternation_list.current_item, width)

    def _render_usage_header(self, list_index: int, width: int) -> Line:
        """Render a noun's most frequent gloss, or the most frequent nouns of a verb or
        adjective."""
        usages = self.usage_lists[list_index].items
        keys = [key for key, _ in Counter(usage.key for usage in usages).most_common()]
        nouns = dict.fromkeys(map(get_key_lemma, keys))
        text = self._get_gloss(keys[0]) if usages[0].pos == NOUN else f"with {', '.join(nouns)}"
        return truncate_line([Span(sanitize_line(text), "muted italic")], width)

    def _get_gloss(self, key: str) -> str:
        senses = self.workspace.lexicon.get_sense_facts(get_key_lemma(key))
        return next((sense.gloss for sense in senses if sense.key == key), key)

    def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        if not self.dataset:
            return
        if event.line_list in self.usage_lists:
            if event.is_opened and (usage := event.line_list.current_item):
                self._open_usage(usage)
        elif event.is_opened:
            self.screen.focus_next()
        elif event.line_list is self.alternation_list:
            self._show_words()
        else:
            self._show_usages()

    def action_focus_parent_list(self) -> None:
        self.restore_focus(
            self.word_list if self.screen.focused in self.usage_lists else self.alternation_list
        )

    def _open_usage(self, usage: UsageRecord) -> None:
        details = [usage.key, format_meta_sense(usage.meta_sense)]
        if usage.confidence is not None:
            details.append(f"model-labelled, confidence {usage.confidence:.0%}")
        lines = [
            lists.highlight_usage(usage),
            [],
            [Span(sanitize_line(" · ".join(details)), "bold")],
            [Span(self._get_gloss(usage.key))],
        ]
        title = " · ".join(filter(None, [usage.word, usage.sentence_id]))
        self.app.push_screen(TextDialog(title, render_rich_text(lines, get_role_styles(self.app))))

    def action_find_word(self) -> None:
        assert self.dataset
        words = self.dataset.words

        def render_label(word: DatasetWord) -> Text:
            description = f"  {POS_NAMES[word.pos]} · {word.alternation}"
            return Text.assemble(sanitize_line(word.word), (description, "dim"))

        def find_choices(query: str) -> list[Choice]:
            normalized_query = normalize_form(query)
            matches = [word for word in words if normalized_query in word.word]
            matches.sort(key=lambda word: (not word.word.startswith(normalized_query), word.word))
            choices = [
                Choice(str(word.word_id), render_label(word)) for word in matches[:MAX_CHOICES]
            ]
            return choices or [Choice("", Text("The dataset has no such word."), disabled=True)]

        picker = PickerDialog("Which word of the dataset?", find_choices)
        self.app.show_dialog(picker, lambda word_id: self._select_word(words[int(word_id)]))

    @property
    def _current_usage(self) -> UsageRecord | None:
        return self.usage_lists[self.screen.focused is self.usage_lists[1]].current_item

    def action_rank_usage(self) -> None:
        if usage := self._current_usage:
            self.post_message(self.RankRequested(usage))

    def action_browse_word(self) -> None:
        if usage := self._current_usage:
            self._word = get_key_lemma(usage.key)  # keeps the selection on return
            self.app.switch_page("browse", self._word)
