import pytest
from textual.binding import Binding
from textual.dom import DOMNode

from chainkit.settings import load_settings, update_settings
from chainkit.tui.keymap import Keymap, format_key_long, load_all_bindings
from tests.tui.support import open_app


def list_subclasses(node_class):
    return [
        descendant
        for subclass in node_class.__subclasses__()
        for descendant in (subclass, *list_subclasses(subclass))
    ]


def test_every_binding_has_id_with_consistent_keys():
    by_id = load_all_bindings()
    chainkit_classes = [
        node_class
        for node_class in list_subclasses(DOMNode)
        if node_class.__module__.startswith("chainkit.")
    ]
    for binding in (
        binding
        for node_class in chainkit_classes
        for binding in vars(node_class).get("BINDINGS", ())
    ):
        assert isinstance(binding, Binding) and binding.id, binding
        assert binding.tooltip or binding.description, binding
        assert binding.key == by_id[binding.id].key, binding


def test_keymap_parses_every_display_name():
    for name, binding in load_all_bindings().items():
        formatted_keys = " , ".join(map(format_key_long, binding.key.split(",")))
        keymap = Keymap({name: formatted_keys})
        assert keymap.errors == []
        assert list(map(format_key_long, keymap.get_keys(binding))) == formatted_keys.split(" , ")


@pytest.mark.parametrize(
    ("key_list", "keys"),
    [("Ctrl+Z, comma", "ctrl+z,comma"), (",", "comma"), ("shift+a", "A"), ("+", "plus")],
)
def test_keymap_normalizes_key_names(key_list, keys):
    assert Keymap({"annotate.undo": key_list}).overrides == {"annotate.undo": keys}


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("anotate.undo", "r", "Did you mean annotate.undo?"),
        ("annotate.undo", "control-z", "“control-z” for annotate.undo is not a key"),
        ("annotate.undo", "r,", "“” for annotate.undo is not a key"),
        ("annotate.undo", "cmd+z", "is not a key"),
        ("app.quit", "x", "app.quit is active in text fields"),
        ("feature.lose", "slash", "cannot be “/”"),
    ],
)
def test_keymap_reports_and_skips_invalid_entry(name, keys, message):
    keymap = Keymap({name: keys, "annotate.redo": "R"})
    assert keymap.overrides == {"annotate.redo": "R"}
    assert message in keymap.errors[0]


async def test_hints_footer_help_and_dialogs_show_overridden_keys(spanish_workspace):
    keys = {
        "annotate.prototype": "r",
        "annotate.skip": "b",
        "annotate.open": "(",
        "app.help": "f12",
    }
    update_settings(keys=keys | {"app.quit": "ctrl+x", "dialog.close": "ctrl+b"})
    async with open_app(spanish_workspace, "annotate", words=["hoja", "copa"]) as user:
        await user.wait_for_text("r core", "b Skip", "( Open", "F12 Help", "^x Quit")
        await user.press_keys("c", "f12")
        await user.wait_for_text("r  Label as core", "^b close")
        await user.press_keys("ctrl+b", "r", "f", *"bb")
        await user.wait_for_text("1 core", "This thing bb")
        assert "b Skip" not in user.screen_text, "the field consumes that key"
        await user.press_keys("ctrl+q")
        assert user.app.return_code is None and not user.notification_text


async def test_app_starts_and_reports_invalid_settings(spanish_workspace):
    keys = {"annotate.prototype": "o", "annotate.nothing": "r"}
    update_settings(keys=keys, theme="sepia", them="chainkit-light")
    async with open_app(spanish_workspace, "annotate", words=["hoja"]) as user:
        conflict = "o is bound to both annotate.prototype and annotate.open"
        await user.wait_until(lambda: conflict in user.notification_text)
        assert all(
            part in user.notification_text
            for part in ("settings.json", "nothing”", "sepia", "“them”")
        )


async def test_help_dialog_opens_binding_list(spanish_workspace):
    async with open_app(spanish_workspace) as user:
        await user.press_keys("f1")
        await user.wait_for_text("In the search field", "In the word pane")
        await user.press_keys("r")
        await user.wait_for_text("annotate.prototype", "agreement.accept")


async def test_command_palette_handles_typeahead_and_persists_settings(spanish_workspace):
    async with open_app(spanish_workspace) as user:
        await user.press_keys("ctrl+p", *"theme light", "enter", "ctrl+p", *"outline", "enter")
        await user.wait_until(lambda: load_settings().outline)
    async with open_app(spanish_workspace) as user:
        assert user.app.theme == "chainkit-light"
        assert user.app.screen.word_pane.chain_view.as_outline
