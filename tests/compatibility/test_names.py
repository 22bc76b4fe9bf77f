"""Names of chainkit 0.2.0 that users' scripts, settings and stored files contain."""

import pkgutil
from importlib import import_module

import msgspec
import pytest

import chainkit
from chainkit.tui.keymap import load_all_bindings
from tests.compatibility.replay import load_recording
from tools.command_reference import COMMANDS


def list_subclasses(base):
    for subclass in base.__subclasses__():
        yield subclass
        yield from list_subclasses(subclass)


def is_subsequence(items, sequence):
    remaining = iter(sequence)
    return all(item in remaining for item in items)


def test_released_commands_and_options_exist():
    for command, expected in load_recording("options").items():
        parameters = COMMANDS[tuple(command.split())].params
        options = {name for p in parameters for name in (*p.opts, *p.secondary_opts)}
        assert not set(expected) - options, command


def test_released_binding_ids_exist():
    assert not set(load_recording("names")["binding_ids"]) - load_all_bindings().keys()


def test_stored_structs_keep_encoded_field_names_and_order():
    """A struct is matched by its encoded names, so that its class may be moved or renamed.

    To rename a field of a listed struct, add `msgspec.field(name=...)` with the listed name.
    """
    pytest.importorskip("torch", reason="needs the models extra")
    for module in pkgutil.walk_packages(chainkit.__path__, "chainkit."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    current_fields = [
        struct.__struct_encode_fields__
        for struct in set(list_subclasses(msgspec.Struct))
        if struct.__module__.startswith("chainkit.")
    ]
    released_fields = load_recording("struct-fields")
    for released_name, names in released_fields.items():
        expected_count = sum(is_subsequence(names, other) for other in released_fields.values())
        actual_count = sum(is_subsequence(names, other) for other in current_fields)
        assert actual_count >= expected_count, f"{released_name} must encode {names}"
