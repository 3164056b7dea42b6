"""The options that may follow any trace, each behind an @, as in `my.log@window=30s..90s`."""

import re
from dataclasses import dataclass

from cellbench.support.errors import BadInput, suggest
from cellbench.support.units import parse_ms

EXAMPLES = {
    "first": "@first=5",
    "window": "@window=30s..90s",
    "mean": "@mean=10Mbit/s",
    "step": "@step=1s",
    "as-scripted": "@as-scripted",
    "measured": "@measured",
    "delay": "@delay=delay.txt",
    "idle": "@idle=7ms",
    "rate-unit": "@rate-unit=kbit/s",
    "time-unit": "@time-unit=ms",
    "column": "@column=NAME",
    "time-column": "@time-column=NAME",
    "where": "@where=direction=down",
    "sort": "@sort",
    "session": "@session=ID",
    "interface": "@interface=wwan0",
    "sender": "@sender=192.0.2.1",
    "receiver": "@receiver=192.0.2.2",
}
# Any other @ may belong to the name of a file.
_OPTION_START = re.compile(rf"@(?=(?:{'|'.join(EXAMPLES)})(?:=|@|$))")


@dataclass(frozen=True)
class Option:
    key: str
    value: str = ""

    def __str__(self) -> str:
        return f"@{self.key}={self.value}" if self.value else f"@{self.key}"


def split_options(text: str) -> tuple[str, list[Option]]:
    base, *parts = _OPTION_START.split(text)
    options = []
    for part in parts:
        key, _, value = part.strip().partition("=")
        if key not in ("delay", "column", "time-column", "where"):
            refuse_unknown_option(part)
        if bool(value) != ("=" in EXAMPLES[key]):
            raise BadInput(f'"@{part}" is not understood. Write it like {EXAMPLES[key]}.')
        options.append(Option(key, value))
    return base.strip(), options


def refuse_unknown_option(text: str) -> None:
    if match := re.search(r"@([\w-]*)(=|@|$)", text):
        known = [f"@{key}" for key in EXAMPLES]
        raise BadInput(f'"@{match[1]}" is not a trace option. {suggest(f"@{match[1]}", known)}')


def parse_count(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise BadInput(f'"@first={text}" is not a count. Write it like {EXAMPLES["first"]}.')
    return int(text)


def parse_window(text: str) -> tuple[int, int | None]:
    """Parses START..END into ms. Either may be left out; a missing end is None."""
    start, dots, end = text.partition("..")
    if not dots:
        raise BadInput(f'"{text}" is not a window. Write it like {EXAMPLES["window"]}.')
    return 0 if start in ("", "0") else parse_ms(start), parse_ms(end) if end else None
