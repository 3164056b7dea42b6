"""Units, as people type them and as files name them. Arithmetic on typed quantities is exact."""

import math
import re
from collections.abc import Mapping
from fractions import Fraction

from cellbench.support.errors import BadInput

_QUANTITY = re.compile(
    r"([+-]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][+-]?\d{1,2})?)\s*(.*)", re.DOTALL
)
_RATE_UNIT = re.compile(
    r"(?<![a-z])(?P<prefix>[kmg]i?|kilo|mega|giga|(?<![^\W\d_]))[ _-]?(?P<amount>bits?|bytes?|b)"
    r"(?P<per>ps|[ _]?/[ _]?s(?:ec(?:ond)?)?|[ _]?per[ _]?s(?:ec(?:ond)?)?|[ _]s(?:ec)?)"
    r"(?![a-z/^²])",
    re.IGNORECASE,
)
_PREFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}

MS_PER = {
    word: Fraction(size_ms)
    for words, size_ms in {
        "ns nsec nanos nanoseconds": "0.000001",
        "us µs μs usec micros microseconds": "0.001",
        "ms msec msecs millis millisecond milliseconds": "1",
        "s sec secs second seconds": "1000",
        "min mins minute minutes": "60000",
        "h hr hour hours": "3600000",
    }.items()
    for word in words.split()
}
MAX_RATE_BPS = 40 * 10**9
# A typed rate is in bits: "12MB/s" is more often a slip than eight times the rate.
BPS_PER = {
    prefix + unit: _PREFIXES[prefix.lower()]
    for prefix in ("", *"kKmMgG")
    for unit in ("bit/s", "bits/s", "bit", "bps", "b/s")
}
TRUTHS = dict.fromkeys(("true", "yes", "y", "on", "1"), True)
TRUTHS |= dict.fromkeys(("false", "no", "n", "off", "0"), False)
BYTES_PER = {"B": 1, "kB": 10**3, "KB": 10**3, "MB": 10**6, "GB": 10**9}
BYTES_PER |= {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


def split_quantity(text: object) -> tuple[Fraction, str] | None:
    """The number and the unit, which may be empty; None if the text begins with no number."""
    match = _QUANTITY.fullmatch(str(text).strip())
    return (Fraction(match[1]), match[2]) if match else None


def parse_quantity(
    text: object, units: Mapping[str, int | Fraction], examples: tuple[str, ...]
) -> Fraction:
    """The amount in the table's base unit. `examples` are the units that an error suggests."""
    number, unit = split_quantity(text) or (None, "?")
    if number is not None and unit in units:
        if number < 0:
            raise BadInput(f"{text} is negative. Give 0 or more.")
        return number * units[unit]
    shown = f"{float(number):g}" if number is not None else "10"
    spellings = " or ".join(f'"{shown}{example}"' for example in examples)
    problem = "has no unit" if unit == "" else "is not understood"
    raise BadInput(f'"{text}" {problem}. Write it like {spellings}.')


def parse_ms(text: object) -> int:
    """A time, in the whole milliseconds that the link counts in."""
    time_ms = parse_quantity(text, MS_PER, ("ms", "s"))
    if time_ms.denominator != 1:
        raise BadInput(
            f"{text} is not a whole number of milliseconds, which is what the link counts in. "
            f'Write "{int(time_ms)}ms" or "{int(time_ms) + 1}ms".'
        )
    return int(time_ms)


def parse_bps(text: object) -> int:
    return round(parse_quantity(text, BPS_PER, ("Mbit/s", "kbit/s")))


def bps_per(text: str, whole: bool = False) -> float | None:
    """Returns the bit/s of the unit of rate that the text is, or holds; None if it is uncertain."""
    match = _RATE_UNIT.fullmatch(text) if whole else _RATE_UNIT.search(text)
    if not match:
        return None
    prefix, amount, per = match["prefix"].lower(), match["amount"], match["per"]
    # In KBPS and kb_s, the case that told bits from bytes has been lost.
    if (amount == "B" and per.isupper()) or (amount == "b" and per in ("_s", "_sec", " s")):
        return None
    size = float(_PREFIXES.get(prefix) or _PREFIXES[prefix[0]])  # "mega" is "m"
    return size * 8 if amount == "B" or amount.lower().startswith("byte") else size


def parse_percent(text: object) -> Fraction:
    """Parses a percentage from 0 to 100."""
    number, unit = split_quantity(text) or (None, None)
    if number is not None and unit == "":
        if number == 0:
            return number
        as_fraction = f' or "{float(number * 100):g}%"' if 0 < number <= 1 else ""
        raise BadInput(f'"{text}" has no unit. Write it like "{float(number):g}%"{as_fraction}.')
    percent = parse_quantity(text, {"%": 1}, ("%",))
    if percent > 100:
        raise BadInput(f'{text} is more than 100%. Give a percentage from "0%" to "100%".')
    return percent


def format_ms(time_ms: int) -> str:
    return f"{time_ms // 1000}s" if time_ms % 1000 == 0 and time_ms else f"{time_ms}ms"


def format_seconds(time_s: float) -> str:
    """Formats a duration roughly, in seconds, minutes or hours, for an estimate."""
    if time_s < 100:
        return f"{math.ceil(time_s)} s"
    return f"{time_s / 60:.0f} min" if time_s < 6000 else f"{time_s / 3600:.1f} h"


def format_bytes(size_bytes: float) -> str:
    unit = next((unit for unit in ("GB", "MB") if size_bytes >= BYTES_PER[unit]), "KB")
    size = size_bytes / BYTES_PER[unit]
    return f"{size:.{1 if size < 10 else 0}f} {unit}"
