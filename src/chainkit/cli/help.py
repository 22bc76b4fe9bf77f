"""Metavars for `--help`, such as `--source SOURCE` and `[WORD…]`, instead of type names."""

from typing import Any

from typer.core import TyperArgument, TyperOption

Parameter = TyperArgument | TyperOption

MAX_CHOICES_LENGTH = 18
"""In characters. A longer list of choices goes in the help text, to keep that column wide."""
_METAVARS_BY_TYPE = {"int": "N", "float": "X", "Path": "FILE"}


def set_metavars(command: Any) -> None:
    """Set the metavar of each parameter of `command`, for --help, completion and the docs."""
    for parameter in (*command.params, command.get_help_option(command.context_class(command))):
        _set_metavar(parameter)


def format_argument_usage(argument: TyperArgument) -> str:
    """Format `argument` for a usage line: `WORD`, `[WORD]` if optional, `WORD…` if variadic."""
    name = f"{argument.metavar}{'…' * (argument.nargs != 1)}"
    return name if argument.required else f"[{name}]"


def _set_metavar(parameter: Parameter) -> None:
    if isinstance(parameter, TyperArgument):
        name = parameter.name.removesuffix("s") if parameter.nargs != 1 else parameter.name
        parameter.metavar = (parameter.metavar or name.upper()).strip("[].…")
        argument: Any = parameter
        argument.display_type_rich = lambda ctx: None
        argument.get_usage_pieces = lambda ctx: (
            [] if parameter.hidden else [format_argument_usage(parameter)]
        )
    elif parameter.is_flag:
        parameter.metavar = ""
    elif parameter.metavar is None:
        parameter.metavar = _derive_option_metavar(parameter)


def _derive_option_metavar(option: TyperOption) -> str:
    """Return a metavar from the type or choices of `option`, appending long choices to its help."""
    descriptor, name = option.type_descriptor, option.opts[0].lstrip("-").upper()
    if descriptor.choices is None:
        return _METAVARS_BY_TYPE.get(option.bare_type(), name)
    *others, last = choices = list(map(str, descriptor.choices))
    if len(joined_choices := "|".join(choices)) <= MAX_CHOICES_LENGTH:
        return joined_choices
    option.help = f"{option.help} One of {', '.join(others)} or {last}."
    return name
