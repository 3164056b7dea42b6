"""What the user has said about how to read a file, and the units that files are written in."""

import re
from dataclasses import dataclass

from cellbench.support.errors import BadInput
from cellbench.support.units import parse_ms

_RATE_UNIT = re.compile(
    r"(?<![a-z])(?P<prefix>[kmg]i?|kilo|mega|giga|)[ _]?(?P<amount>bits?|bytes?|b)"
    r"(?P<per>ps|[ _]?/[ _]?s(?:ec(?:ond)?)?|[ _]?per[ _]?s(?:ec(?:ond)?)?|[ _]s(?:ec)?)(?![a-z])",
    re.IGNORECASE,
)
MS_PER_TIME_WORD = {
    word: size_ms
    for words, size_ms in {
        "ns nsec nanos nanoseconds": 1e-6,
        "us µs μs usec micros microseconds": 1e-3,
        "ms msec msecs millis millisecond milliseconds": 1.0,
        "s sec secs second seconds": 1e3,
        "min mins minute minutes": 6e4,
        "h hr hour hours": 3.6e6,
    }.items()
    for word in words.split()
}


@dataclass(frozen=True)
class Reading:
    """Options for reading a file. The units apply only where the file names none."""

    rate_unit: str | None = None
    time_unit: str | None = None  # also the length of a row, in a file without times
    column: str | None = None  # which holds the rate
    sort: bool = False
    session: str | None = None  # of those in a log of the original saturatr

    @property
    def unit_bps(self) -> float | None:
        if self.rate_unit is None:
            return None
        unit_bps = bps_per(self.rate_unit, whole=True) or bps_per(f"{self.rate_unit}/s", whole=True)
        if unit_bps is None:
            raise BadInput(
                f'"{self.rate_unit}" is not a unit of rate. '
                "Write it like Mbit/s, kbit/s, bit/s or kB/s."
            )
        return unit_bps

    @property
    def unit_ms(self) -> float | None:
        if self.time_unit is None:
            return None
        unit_ms = MS_PER_TIME_WORD.get(self.time_unit)
        unit_ms = unit_ms or parse_ms(self.time_unit)
        if not unit_ms:
            raise BadInput(f'"{self.time_unit}" is not a unit of time. Write it like s or 100ms.')
        return unit_ms


def bps_per(text: str, whole: bool = False) -> float | None:
    """Returns the bit/s of the unit of rate that the text is, or holds; None if it is uncertain."""
    match = _RATE_UNIT.fullmatch(text) if whole else _RATE_UNIT.search(text)
    if not match:
        return None
    prefix, amount, per = match["prefix"].lower(), match["amount"], match["per"]
    # In KBPS and kb_s, the case that told bits from bytes has been lost.
    if (amount == "B" and per.isupper()) or (amount == "b" and per in ("_s", "_sec", " s")):
        return None
    power = " kmg".index(prefix[:1] or " ")
    size = (1024.0 if prefix in ("ki", "mi", "gi") else 1000.0) ** power
    return size * 8 if amount == "B" or amount.lower().startswith("byte") else size
