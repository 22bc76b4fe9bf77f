"""Enter a given annotation in the real Annotate screen, key by key, and count the keystrokes.

The script reads only the state that an annotator sees: the cursor and the proposed parent.
"""

import asyncio

from textual.events import Key
from textual.widgets import TextArea

from chainkit.chains import navigation
from chainkit.chains.model import Feature, Label, Sense, Verdict, Word
from chainkit.chains.navigation import Cursor
from chainkit.text import sanitize_line
from chainkit.tui.annotate.editor import Editor
from chainkit.tui.app import ChainkitApp
from chainkit.tui.keymap import get_key_character, get_key_name
from chainkit.tui.typeahead import _wait_for_message_queue
from chainkit.tui.widgets.dialogs import ConfirmDialog

LABEL_KEYS = {Label.PROTOTYPE: "c", Label.METAPHOR: "m", Label.METONYMY: "a"}


def create_key_event(key: str) -> Key:
    """Return the event that a terminal sends for `key`, which is a character or a key name."""
    if len(key) > 1:
        return Key(key, get_key_character(key))
    return Key(get_key_name(key), key)


async def wait_for_keys(app: ChainkitApp) -> None:
    """Wait until `app` has processed every posted key event."""
    await _wait_for_message_queue(app)
    if app._key_dispatch_task is not None:
        await asyncio.shield(app._key_dispatch_task)


def count_reference_tool_clicks(word: Word) -> int:
    """Count the clicks that `word` takes in the ChainNet authors' annotation tool.

    A label, a judgement and the submission take 1 click each. A parent and a new feature take 2.
    """
    return 1 + sum(
        1 + 2 * (sense.parent is not None) + 2 * len(sense.own_features) + len(sense.judgements)
        for sense in word.senses
    )


def normalize_annotation(word: Word) -> object:
    """Reduce `word` to its labels, parents, flags, added definitions and features."""
    sense_ids = _map_sense_ids(word)
    return word.known, {
        sense_ids[sense.id]: (
            (
                sense.label,
                sense_ids.get(sense.parent),
                sense.known,
                sense.virtual,
                sense.split,
                sense.key,
            ),
            sanitize_line(sense.definition) if sense.virtual or sense.split else None,
            [_normalize_text(feature.text) for feature in sense.own_features],
            sorted(
                (
                    _normalize_text(feature.source_text),
                    feature.verdict,
                    _normalize_text(feature.text),
                )
                for feature in sense.judgements
            ),
        )
        for sense in word.senses
    }


def _normalize_text(text: str | None) -> str:
    return (text or "").strip()


def _map_sense_ids(word: Word) -> dict[str | None, str]:
    """Map each sense id of `word` to the editor's id, which numbers virtual senses from V1."""
    virtual_ids = [sense.id for sense in word.senses if sense.virtual]
    return {
        sense.id: f"V{virtual_ids.index(sense.id) + 1}" if sense.virtual else sense.id
        for sense in word.senses
    }


class ScriptedAnnotator:
    """Drives the Annotate screen of `app` with key events."""

    def __init__(self, app: ChainkitApp) -> None:
        self.app = app
        self.editor = app.screen_stack[0].query_one(Editor)
        self.command_key_count = 0
        """The number of keystrokes so far, excluding those that type or delete text."""

    async def press_keys(self, *keys: str) -> None:
        """Send `keys`, and add them to `command_key_count`."""
        self.command_key_count += len(keys)
        await self._send_keys(list(keys))

    async def type_text(self, text: str) -> None:
        """Edit the focused input until it contains `text`. These keystrokes are not counted."""
        field = self.app.focused
        current_text = field.text if isinstance(field, TextArea) else field.value
        if field.selected_text and current_text != text:
            current_text = ""  # typing replaces a selection
        prefix_length = max(
            length
            for length in range(len(current_text) + 1)
            if text.startswith(current_text[:length])
        )
        await self._send_keys(
            ["backspace"] * (len(current_text) - prefix_length) + list(text[prefix_length:])
        )

    async def _send_keys(self, key_names: list[str]) -> None:
        for key_name in key_names:
            event = create_key_event(key_name)
            event.set_sender(self.app)
            self.app.post_message(event)
        await wait_for_keys(self.app)

    async def enter_annotation(self, gold: Word, use_suggestion: bool = False) -> None:
        """Annotate the open word to match `gold`, and submit it.

        With `use_suggestion`, apply the parser's suggestion without a preview, then correct it.
        """
        sense_ids = _map_sense_ids(gold)
        self.gold = {sense_ids[sense.id]: sense for sense in gold.senses}
        self.sense_ids = sense_ids
        if use_suggestion:
            await self._press_and_confirm("g")
        if not gold.known:
            await self.press_keys("U")
        await self._add_split_and_virtual_senses(gold)
        await self._label_senses()
        await self._enter_slippages()

    async def _press_and_confirm(self, key: str) -> None:
        await self.press_keys(key)
        if isinstance(self.app.screen, ConfirmDialog):
            await self.press_keys("enter")

    async def _add_split_and_virtual_senses(self, gold: Word) -> None:
        for sense in gold.senses:
            if sense.is_metaphor_half:
                await self._select_sense(sense.unsplit_id)
                await self.press_keys("s")
                await self._submit_text(gold.sense(sense.unsplit_id + "A").definition)
                await self._submit_text(sense.definition)
            elif sense.virtual:
                await self.press_keys("v")
                await self._submit_text(sense.definition)

    async def _submit_text(self, text: str) -> None:
        await self.type_text(text.strip())
        await self._press_and_confirm("enter")

    async def _select_sense(self, sense_id: str) -> None:
        if self.editor.state.cursor.row is not None:
            await self.press_keys("escape")
        sense_ids = [sense.id for sense in self.editor.word.senses]
        down_count = (
            sense_ids.index(sense_id) - sense_ids.index(self.editor.state.cursor.sense_id)
        ) % len(sense_ids)
        await self.press_keys(
            *min(["down"] * down_count, ["up"] * (len(sense_ids) - down_count), key=len)
        )

    def _differs_from_gold(self, sense: Sense) -> bool:
        gold = self.gold[sense.id]
        return (sense.label, sense.parent) != (gold.label, self.sense_ids.get(gold.parent))

    def _can_fix_sense(self, sense: Sense) -> bool:
        if not self._differs_from_gold(sense):
            return sense.known != self.gold[sense.id].known
        parent = self.editor.word.find_sense(self.sense_ids.get(self.gold[sense.id].parent))
        return parent is None or sense not in self.editor.word.chain(parent)

    def _is_preview_correct(self) -> bool:
        preview = self.editor.state.preview_word
        return preview != self.editor.word and not any(
            self._differs_from_gold(sense) or sense.known != self.gold[sense.id].known
            for sense in preview.senses
        )

    async def _label_senses(self) -> None:
        editor = self.editor
        while True:
            start = editor.word.senses.index(editor.state.sense)
            rotated_senses = editor.word.senses[start:] + editor.word.senses[:start]
            if (sense := next(filter(self._can_fix_sense, rotated_senses), None)) is None:
                return
            if self._is_preview_correct():
                await self._press_and_confirm("g")
                continue
            await self._select_sense(sense.id)
            gold = self.gold[sense.id]
            if sense.known != gold.known:
                await self.press_keys("u")
            if self._differs_from_gold(sense):
                if gold.parent is not None:
                    await self._choose_parent(self.sense_ids[gold.parent], gold.label)
                await self._press_and_confirm(LABEL_KEYS[gold.label])

    async def _choose_parent(self, parent: str, label: Label) -> None:
        for _ in self.editor.word.senses:
            if self.editor.state.get_parent_for_label(label) == parent:
                return
            await self.press_keys(*("0" if parent.startswith("V") else parent.rstrip("AB")))
        raise AssertionError(f"no key selects the parent {parent}")

    async def _enter_slippages(self) -> None:
        editor = self.editor
        for sense_id, gold in self.gold.items():
            has_metaphor_child = any(
                self.sense_ids.get(child.parent) == sense_id and child.label is Label.METAPHOR
                for child in self.gold.values()
            )
            if gold.own_features and not has_metaphor_child:
                await self._select_sense(sense_id)
                await self.press_keys("f")
                for feature in gold.own_features:
                    await self._submit_text(feature.text)
                await self.press_keys("escape")
        draft = editor.draft
        while editor.state.is_loaded and editor.draft is draft:
            previous_state = editor.state.cursor, editor.word
            await self._advance_slippage(editor.state.cursor)
            has_advanced = (
                not editor.state.is_loaded or (editor.state.cursor, editor.word) != previous_state
            )
            assert has_advanced, (
                f"stuck in {editor.word.form} at {editor.state.cursor}: {editor.state.findings}"
            )

    async def _advance_slippage(self, cursor: Cursor) -> None:
        word = self.editor.word
        if cursor.row is None:
            await self.press_keys("enter")
            return
        owner = navigation.get_feature_owner(word, cursor)
        feature = navigation.get_feature_at_cursor(word, cursor)
        remaining_features = self.gold[owner.id].own_features[len(owner.own_features) :]
        if feature is None and not remaining_features:
            await self.press_keys("enter")
            return
        source = (
            remaining_features[0] if feature is None else self._find_gold_feature(owner, feature)
        )
        judgement = self.gold[cursor.sense_id].find_judgement(source)
        if feature is None:
            await self.type_text(source.text.strip())
            if judgement.verdict is Verdict.MODIFIED:
                await self.press_keys("tab")
        if judgement.verdict is Verdict.MODIFIED:
            await self.type_text(judgement.text.strip())
        await self.press_keys("ctrl+l" if judgement.verdict is Verdict.LOST else "enter")

    def _find_gold_feature(self, sense: Sense, feature: Feature) -> Feature:
        gold = self.gold[sense.id]
        if feature.verdict is Verdict.NEW:
            return gold.own_features[sense.own_features.index(feature)]
        parent = self.editor.word.parent(sense)
        source = next(
            candidate for candidate in parent.features if candidate.id == feature.source_id
        )
        return gold.find_judgement(self._find_gold_feature(parent, source))
