"""Makes a flag of each declared key."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import typer

from cellbench.cli.options import flag, split_list
from cellbench.cli.sysctl_flag import sysctl_table
from cellbench.declarations.key import Key
from cellbench.experiment.keys import KEYS
from cellbench.support.units import TRUTHS

Command = TypeVar("Command", bound=Callable[..., None])
_SHELL_FLAGS_WITHOUT_VALUE = ("--real-time", "--root", "--verbose", "-v", "--help", "-h")


def _completions(key: Key, typed: str) -> list[str]:
    """The values for the shell to offer after the last comma."""
    values = [str(each).lower() if key.is_switch else str(each) for each in key.suggestions]
    if key.name in ("algorithms", "against", "algorithm", "reference", "base"):
        from cellbench.algorithms.catalog import catalog

        values = list(catalog())
    earlier = typed[: typed.rfind(",") + 1]
    return [earlier + value for value in values]


def _parameter(key: Key) -> inspect.Parameter:
    default = ",".join(key.default) if isinstance(key.default, list) else key.default
    text = key.help + f" One of: {', '.join(key.choices)}." * bool(key.choices)
    option = typer.Option(
        None,
        *dict.fromkeys([flag(key.name), f"--{key.name}"]),
        help=f"{text} Default: {default}." if default else text,
        metavar="VALUE",
        rich_help_panel=key.role.value,
        autocompletion=lambda incomplete: _completions(key, incomplete),
    )
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(key.name, kind, default=option, annotation=list[str] | None)


def with_key_flags(keys: Iterable[Key]) -> Callable[[Command], Command]:
    """A decorator that gives a command a flag for each key. Their values go to its **flags."""

    def add_flags(command: Command) -> Command:
        *fixed, _ = inspect.signature(command).parameters.values()
        signature = inspect.Signature([*fixed, *map(_parameter, keys)])
        command.__signature__ = signature  # type: ignore[attr-defined]
        return command

    return add_flags


def values_of(flags: Mapping[str, list[str] | None], sysctl: list[str] | None) -> dict[str, object]:
    """The list of values of each key whose flag was given, and the table of any --sysctl."""
    values: dict[str, object] = {
        name: [item for text in given for item in split_list(text)]
        for name, given in flags.items()
        if given
    }
    return values | ({"sysctl": sysctl_table(sysctl)} if sysctl else {})


def with_switch_values(arguments: list[str]) -> list[str]:
    """Lets a true-or-false key stand alone, by turning --pcap into --pcap true.

    The words of a shell's own command stay as they are.
    """
    command = next((each for each in arguments if not each.startswith("-")), "")
    if command not in ("run", "shell", "tune", "search"):
        return arguments
    start = arguments.index(command) + 1
    done, rest = arguments[:start], arguments[start:]
    while rest and (command != "shell" or (rest[0].startswith("-") and rest[0] != "--")):
        done.append(word := rest.pop(0))
        key = KEYS.get(word[2:].replace("-", "_")) if word.startswith("--") else None
        has_truth = bool(rest) and rest[0].split(",")[0].lower() in TRUTHS
        if key and key.is_switch and not has_truth:
            done.append("true")
        elif command == "shell" and "=" not in word and word not in _SHELL_FLAGS_WITHOUT_VALUE:
            done += [rest.pop(0)] if rest else []
    return done + rest
