"""Parsers for the values of keys. Each takes what was written, or raises BadInput."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from cellbench.support.errors import BadInput, suggest
from cellbench.support.units import (
    BYTES_PER,
    MAX_RATE_BPS,
    MS_PER,
    TRUTHS,
    format_ms,
    parse_bps,
    parse_ms,
    parse_quantity,
    split_quantity,
)

Parser = Callable[[object], Any]
MAX_DURATION_MS = 24 * 3_600_000
MAX_QUALITIES = 32
LARGEST_TRANSFER_BYTES = 10**13
PACKET_UNITS = ("p", "pkt", "pkts", "packets")


@dataclass(frozen=True)
class Size:
    amount: Fraction
    unit: str  # "B", "p", "bdp" or "unlimited"


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise BadInput(
            f'{value!r} is not a name. Give text in quotes, such as "cubic" or "12Mbit/s".'
        )
    return value.strip()


def time_ms(lowest_ms: int, highest_ms: int = MAX_DURATION_MS) -> Callable[[object], int]:
    def parse(value: object) -> int:
        if not lowest_ms <= (parsed_ms := parse_ms(value)) <= highest_ms:
            limits = f'"{format_ms(lowest_ms)}" to "{format_ms(highest_ms)}"'
            raise BadInput(f"{value} is out of range. Give {limits}.")
        return parsed_ms

    return parse


def time_us(lowest_us: int, highest_ms: int = 10_000) -> Parser:
    def parse(value: object) -> int:
        parsed_us = parse_quantity(value, MS_PER, ("ms", "us")) * 1000
        if parsed_us.denominator != 1 or not lowest_us <= parsed_us <= highest_ms * 1000:
            limits = f'"{lowest_us}us" to "{format_ms(highest_ms)}"'
            raise BadInput(f"{value} is not valid. Give whole microseconds, {limits}.")
        return int(parsed_us)

    return parse


def offset_ms(value: object) -> int:
    """Parses a position in a trace. Below 0, a run starts near the trace's end and loops."""
    written = str(value).strip()
    return (-1 if written.startswith("-") else 1) * time_ms(0)(written.removeprefix("-"))


def whole_number(lowest: int, highest: int) -> Parser:
    def parse(value: object) -> int:
        is_digits = re.fullmatch(r"\s*\d{1,20}\s*", str(value))
        if not is_digits or not lowest <= int(str(value)) <= highest:
            raise BadInput(
                f'"{value}" is not valid. Give a whole number from {lowest} to {highest}.'
            )
        return int(str(value))

    return parse


def truth(value: object) -> bool:
    if str(value).lower() not in TRUTHS:
        raise BadInput(f'"{value}" is not valid. Give true or false.')
    return TRUTHS[str(value).lower()]


def or_words(meanings: Mapping[str, object], parse: Parser) -> Parser:
    def either(value: object) -> Any:
        word = str(value).strip().lower().replace("_", "-")
        try:
            return meanings[word] if word in meanings else parse(value)
        except BadInput as error:
            words = " or ".join(f'"{each}"' for each in meanings)
            raise BadInput(f"{error} Or give {words}.") from None

    return either


def or_word(word: str, meaning: object, parse: Parser) -> Parser:
    return or_words({word: meaning}, parse)


def or_off(parse: Parser) -> Parser:
    return lambda value: None if str(value).lower() in ("off", "none", "false") else parse(value)


class OneOf:
    """Parses one of a fixed set of words, or an alias of one. A hyphen counts as an underscore."""

    def __init__(self, *names: str, **aliases: str) -> None:
        self.names = names
        self._known = {name: name for name in names} | aliases

    def __call__(self, value: object) -> str:
        if (name := str(value).strip().lower().replace("-", "_")) not in self._known:
            raise BadInput(f'"{value}" is not known. {suggest(str(value), self.names)}')
        return self._known[name]


def packets(highest: int, is_whole: bool = True) -> Parser:
    def parse(value: object) -> float:
        number, unit = split_quantity(value) or (Fraction(0), "")
        fits = 1 <= number <= highest and (number.denominator == 1 or not is_whole)
        if unit not in ("", *PACKET_UNITS) or not fits:
            raise BadInput(f'"{value}" is not valid. Give packets, from "1p" to "{highest}p".')
        return int(number) if is_whole else float(number)

    return parse


def size_bytes(highest: int) -> Parser:
    def parse(value: object) -> int:
        if not 1 <= (size := parse_quantity(value, BYTES_PER, ("KB", "MB"))) <= highest:
            raise BadInput(f'{value} is out of range. Give "1B" to "{highest / 1e9:g}GB".')
        return round(size)

    return parse


def buffer_size(value: object) -> Size:
    if str(value).lower() in ("unlimited", "infinite", "inf"):
        return Size(Fraction(0), "unlimited")
    number, unit = split_quantity(value) or (Fraction(0), "")
    if unit.lower() == "bdp" and number > 0:
        return Size(number, "bdp")
    if unit in PACKET_UNITS:
        if number < 1 or number.denominator != 1:
            raise BadInput(f'{value} is not valid. Give a whole number of packets, "1p" or more.')
        return Size(number, "p")
    return Size(parse_quantity(value, BYTES_PER, ("KB", "p", "bdp")), "B")


def rate_bps(value: object) -> int:
    if not 10_000 <= (parsed_bps := parse_bps(value)) <= MAX_RATE_BPS:
        raise BadInput(f'{value} is out of range. Give "10kbit/s" to "40Gbit/s".')
    return parsed_bps


def rate_per_s(value: object) -> float:
    per_s = {f"/{unit}": 1000 / time_ms for unit, time_ms in MS_PER.items()}
    rate = parse_quantity(re.sub(r"/ +", "/", str(value)), per_s, ("/s", "/min"))
    if not Fraction(1, 3600) <= rate <= 10_000:
        raise BadInput(f'{value} is out of range. Give "1/h" to "10000/s".')
    return float(rate)


def plain_number(lowest: int, highest: int) -> Parser:
    def parse(value: object) -> float:
        number, unit = split_quantity(value) or (Fraction(0), "?")
        if unit or not lowest <= number <= highest:
            raise BadInput(f'"{value}" is not valid. Give a number from {lowest} to {highest}.')
        return float(number)

    return parse


def ladder_bps(value: object) -> tuple[int, ...]:
    """Parses a video's rates. Spaces separate them, because a list would be a sweep."""
    rates_bps = tuple(map(rate_bps, re.split(r"(?<!\s)\s++(?=[\d.])", str(value).strip())))
    if list(rates_bps) != sorted(set(rates_bps)) or len(rates_bps) > MAX_QUALITIES:
        raise BadInput(
            f"{value} is not valid. Give up to {MAX_QUALITIES} rates that rise, with spaces "
            'between them: "1Mbit/s 2.5Mbit/s 5Mbit/s".'
        )
    return rates_bps
