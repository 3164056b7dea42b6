"""The keys of the tables [tune] and [search], beside those that name what is varied."""

from dataclasses import replace

from cellbench.declarations.key import Key, Role, by_name
from cellbench.declarations.ranges import span_of
from cellbench.declarations.values import OneOf, plain_number, text, whole_number
from cellbench.experiment.changing import EXTRAS
from cellbench.experiment.keys import keys_with
from cellbench.experiment.read import Settings, given_as
from cellbench.support.errors import at
from cellbench.support.own_files import Folder

MAX_BUDGET = 10_000
MAX_STEPS = 20
VARIABLE = keys_with(Role.PATH, Role.TCP, Role.TRAFFIC)  # these can stand in [search] too
NOT_FOR_A_SEARCH = {
    "traces": "a search makes its own traces. To take its bounds from these, use `like`.",
    "rtt": 'the steps have their own delay. Bound it with `delay`, each way, like "20ms".',
    **dict.fromkeys(
        ("repeats", "offset", "interval", *EXTRAS),
        "a search does not use this. Add it to the worst.toml that it writes.",
    ),
}


def _of_loop(tried: str, budget: int, batch: int) -> tuple[Key, ...]:
    return (
        Key(
            "budget", Role.COMMAND, whole_number(1, MAX_BUDGET), budget, f"How many {tried} to try."
        ),
        Key(
            "batch",
            Role.COMMAND,
            whole_number(1, MAX_BUDGET),
            batch,
            f"How many {tried} are chosen, and then run, together.",
            "Raise it to keep a large cluster busy. Unlike `--jobs`, it changes the result.",
        ),
        Key(
            "sampler",
            Role.COMMAND,
            OneOf("tpe", "random"),
            "tpe",
            f"How the {tried} are chosen: from the results so far, or at random.",
        ),
    )


TUNE_KEYS = by_name(
    Key("base", Role.COMMAND, text, None, "The algorithm or variant to tune."),
    Key("source", Role.COMMAND, text, None, "Or a file in C or Python."),
    Key(
        "test",
        Role.COMPARED,
        text,
        None,
        "The traces that are not run until the choice is made. Default: a third of the recordings.",
    ),
    *_of_loop("candidates", 60, 4),
)
SEARCH_KEYS = by_name(
    Key("algorithm", Role.COMMAND, text, None, "The algorithm, variant or file to break."),
    Key("reference", Role.COMMAND, text, None, "Look for where it is furthest behind this one."),
    *_of_loop("networks", 320, 8),
    Key("steps", Role.COMMAND, whole_number(1, MAX_STEPS), 5, "How many steps a network has."),
    Key("rate", Role.COMMAND, span_of, "1Mbit/s..100Mbit/s", "The range of a step's rate."),
    Key("delay", Role.COMMAND, span_of, "5ms..100ms", "The range of its delay, each way."),
    Key("length", Role.COMMAND, span_of, "0.5s..2.5s", "The range of its length."),
    Key(
        "rate_jump",
        Role.COMMAND,
        plain_number(1, 10**6),
        None,
        "The largest factor between the rates of neighbouring steps, like 4.",
    ),
    Key(
        "like",
        Role.COMPARED,
        text,
        None,
        "Traces from which to take rate, delay and rate_jump, like high-mobility.",
    ),
)


def checked_keys(given: Settings, declared: dict[str, Key]) -> Settings:
    """Those of a command's keys that are declared, parsed, and with their defaults."""
    settings = {}
    for name, key in declared.items():
        if (own := given.get(name)) and key.parse is span_of:  # whose list is one value
            with at(own.place):
                settings[name] = replace(own, values=(span_of(own.value),))
        elif own:
            settings[name] = given_as(key, own.value, own.place, own.folder)
        elif key.default is not None:
            default = given_as(key, key.default, name, Folder())
            settings[name] = replace(default, is_default=True)
    return settings
