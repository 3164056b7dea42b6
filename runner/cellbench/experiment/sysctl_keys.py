"""Turns the entries of a [sysctl] table into keys, like sysctl.net.ipv4.tcp_sack."""

from collections.abc import Iterator, Mapping
from functools import partial

from cellbench.declarations.key import Key, Role
from cellbench.experiment.sysctl_names import SETTABLE, require_settable
from cellbench.model.sysctl import SEND_BUFFER
from cellbench.support.errors import BadInput
from cellbench.support.units import TRUTHS

SYSCTL = "sysctl"
PREFIX = f"{SYSCTL}."
DEFAULT = "default"  # as a value: what the guest has without the table
EXAMPLE = '"net.ipv4.tcp_slow_start_after_idle" = 0'
LARGEST = 2**32 - 1


def _number(word: str) -> int:
    try:
        number = int(TRUTHS[word] if word in TRUTHS else int(word, 0))
    except ValueError:
        number = -1
    if not 0 <= number <= LARGEST:
        raise BadInput(
            f'"{word}" is not valid. Give a whole number from 0 to {LARGEST}, with no unit and no '
            f'leading zero, or "{DEFAULT}".'
        )
    return number


def _parse(name: str, value: object) -> tuple[int, ...] | None:
    words = str(value).lower().split()
    if words == [DEFAULT]:
        return None if (default := SETTABLE[name]) is None else (default,)
    if name != SEND_BUFFER:
        return (_number(" ".join(words)),)
    if len(words) != 3:
        raise BadInput(
            "one value of this is three numbers: the least, the first and the most bytes. Write "
            'them in one pair of quotes, as "4096 16384 4194304". A list or commas make a sweep.'
        )
    numbers = tuple(map(_number, words))
    if list(numbers) != sorted(numbers):
        raise BadInput(f'"{value}" is not in rising order. Give the least, the first and the most.')
    return numbers


SYSCTL_KEYS = {
    PREFIX + name: Key(
        name.rpartition(".")[2], Role.TCP, partial(_parse, name), default, "A sender's sysctl."
    )
    for name, default in sorted(SETTABLE.items())
}


def key_of(written_name: str) -> str:
    """The key of a sysctl, whose name may have slashes, as under /proc/sys."""
    name = written_name.strip().replace("/", ".").removeprefix(".proc.sys.")
    require_settable(name)
    return PREFIX + name


def flattened(table: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yields each entry under its dotted name. TOML nests a dotted name that has no quotes."""
    for name, entry in table.items():
        if isinstance(entry, dict) and entry:
            yield from flattened(entry, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", entry


def tidied(entry: object) -> list[object]:
    """An entry's values as settings are named: true is 1, and numbers have one space between."""

    def tidy(value: object) -> object:
        if isinstance(value, int):
            return int(value)
        parts = value if isinstance(value, list | tuple) else str(value).split()
        return " ".join(map(str, parts))

    return list(map(tidy, entry if isinstance(entry, list | tuple) else [entry]))
