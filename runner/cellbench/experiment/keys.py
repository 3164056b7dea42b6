"""The simple keys of an experiment. Each is also a flag, and an argument of cellbench.run."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from cellbench.errors import BadInput, suggest
from cellbench.units import (
    BYTES_PER,
    TRUTHS,
    format_ms,
    parse_ms,
    parse_percent,
    parse_quantity,
    split_quantity,
)

MAX_DURATION_MS = 24 * 3_600_000
MAX_RTT_MS = 60_000
MAX_RUNS = 1_000_000


@dataclass(frozen=True)
class Size:
    amount: Fraction
    unit: str  # "B", "p", "bdp" or "unlimited"


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise BadInput(
            f'{value!r} is not a name. Give text in quotes, such as "cubic" or "12Mbit/s".'
        )
    return value.strip()


def _time(lowest_ms: int, highest_ms: int) -> Callable[[object], int]:
    def parse(value: object) -> int:
        time_ms = parse_ms(value)
        if not lowest_ms <= time_ms <= highest_ms:
            limits = f'"{format_ms(lowest_ms)}" to "{format_ms(highest_ms)}"'
            raise BadInput(f"{value} is out of range. Give {limits}.")
        return time_ms

    return parse


def _whole_number(lowest: int, highest: int) -> Callable[[object], int]:
    def parse(value: object) -> int:
        if (
            not re.fullmatch(r"\s*\d{1,20}\s*", str(value))
            or not lowest <= int(str(value)) <= highest
        ):
            raise BadInput(
                f'"{value}" will not do. Give a whole number from {lowest} to {highest}.'
            )
        return int(str(value))

    return parse


def _truth(value: object) -> bool:
    if str(value).lower() not in TRUTHS:
        raise BadInput(f'"{value}" will not do. Give true or false.')
    return TRUTHS[str(value).lower()]


def _or_off(parse: Callable[[object], Any]) -> Callable[[object], Any]:
    return lambda value: None if str(value).lower() in ("off", "none", "false") else parse(value)


def _one_of(*names: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if str(value).lower() not in names:
            raise BadInput(f'"{value}" is not known. {suggest(str(value), names)}')
        return str(value).lower()

    return parse


def _offset(value: object) -> int:
    """Below 0, a run starts near the trace's end and loops."""
    text = str(value).strip()
    return (-1 if text.startswith("-") else 1) * _time(0, MAX_DURATION_MS)(text.removeprefix("-"))


def _buffer(value: object) -> Size:
    if str(value).lower() in ("unlimited", "infinite", "inf"):
        return Size(Fraction(0), "unlimited")
    number, unit = split_quantity(value) or (Fraction(0), "")
    if unit.lower() == "bdp" and number > 0:
        return Size(number, "bdp")
    if unit in ("p", "pkt", "pkts", "packets"):
        if number < 1 or number.denominator != 1:
            raise BadInput(f'{value} will not do. Give a whole number of packets, "1p" or more.')
        return Size(number, "p")
    return Size(parse_quantity(value, BYTES_PER, ("KB", "p", "bdp")), "B")


@dataclass(frozen=True)
class Key:
    name: str
    parse: Callable[[object], Any]
    default: object  # None: not given
    help: str
    takes_list: bool = True


_duration = _time(1, MAX_DURATION_MS)
_FIVE = ["cubic", "bbr", "bbr2", "adaptive", "bbr2plus"]
_KEYS = (
    Key("algorithms", _text, _FIVE, "Built-in names, variants, or C files of your own."),
    Key("traces", _text, None, "Groups, library names, files, rates like 12Mbit/s, or steps."),
    Key("rtt", _time(0, MAX_RTT_MS), None, "Base round trip. Default: the trace's, else 40ms."),
    Key("buffer", _buffer, "1.5MB", "The bottleneck's queue, like 100p, 2bdp or unlimited."),
    Key("loss", parse_percent, None, "Random loss of data. Default: the trace's, else 0%."),
    Key("duration", _duration, "60s", "Length of each run."),
    Key("repeats", _whole_number(1, MAX_RUNS), 1, "Runs of each combination.", False),
    Key("seed", _whole_number(0, 2**32 - 1), 1, "Decides everything random."),
    Key("engine", _one_of("fast", "mahimahi"), "fast", "fast, or mahimahi for the real shells."),
    Key("against", _or_off(_text), None, "The algorithm of a second flow that starts with ours."),
    Key("uplink", _text, None, "What carries ACKs: generated, recorded, or a trace."),
    Key("offset", _offset, None, "Where in the trace every repeat starts."),
    Key("reorder", _truth, False, "May packets overtake when a trace's delay falls?"),
    Key("ce_threshold", _or_off(_duration), None, "Use ECN: mark packets that queued longer."),
    Key(
        "socket_buffers", _one_of("unlimited", "auto"), "unlimited", "Or auto, as Linux tunes them."
    ),
    Key("cross_check", _or_off(_duration), None, "Also compare the engines, for so long.", False),
    Key("stand_ins", _truth, False, "Let models replace traces that cannot be had.", False),
    Key("rate_unit", _text, None, "The unit of rates in a file that does not say.", False),
    Key("time_unit", _text, None, "The unit of times in a file that does not say.", False),
    Key("interval", _or_off(_duration), "100ms", "Step of the time series, or off.", False),
    Key("pcap", _truth, False, "Keep a capture of each run's packet headers.", False),
    Key("link_log", _truth, False, "Keep an mm-link log of each run.", False),
)
KEYS = {key.name: key for key in _KEYS}
# Of a workload or a shell, rather than of an experiment.
COMPUTE_LIMIT = Key(
    "compute_limit", _duration, "20s", "Processor time allowed for each second of virtual time."
)
