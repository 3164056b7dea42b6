"""Reads the numbers that a workload wrote to metrics.json. docs/own-programs.md has the rules."""

import json
import math
import re
import stat
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cellbench.model.user_columns import METRICS_FILE, USER
from cellbench.support.encoding import decoded

MOST_BYTES = 1_000_000
MOST_NUMBERS = 100
MOST_LETTERS = 100  # of a name
LARGEST = 1e30  # so that no sum of squares overflows
MOST_NAMED = 3  # keys in one caution
_EXAMPLE = '{"load_s": 1.2}'
_NUMBER = re.compile(r"(?ai)[+-]?(?:(?:\d++\.?+\d*+|\.\d++)(?:e[+-]?\d++)?|nan|inf|infinity)")
_NEARLY_A_NUMBER = re.compile(r"[+-]?\d[\d,]*+(?:\.[\d,]++)? ?[a-zA-Zµ%/]{0,6}")  # 1,5 or 12 ms


class _Pairs(tuple[tuple[str, object], ...]):
    """A JSON object that keeps its duplicate keys."""


class _Unusable(Exception):
    """Says why the whole file gives no numbers."""


@dataclass(frozen=True)
class UserMetrics:
    values: dict[str, float] = field(default_factory=dict)  # by column
    cautions: list[str] = field(default_factory=list)


def _text(file: Path) -> str:
    status = file.lstat()
    if not stat.S_ISREG(status.st_mode):  # a pipe would block, and runs could share a link's target
        raise _Unusable("it is a link, a folder or a pipe. Write a plain file")
    if status.st_size > MOST_BYTES:
        raise _Unusable(f"it is over {MOST_BYTES // 10**6} MB. Put details in another file")
    return decoded(file.read_bytes())


def _document(text: str) -> _Pairs:
    if not text.strip():
        raise _Unusable("it is empty")
    try:
        document = json.loads(text, object_pairs_hook=_Pairs, parse_int=float)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        if error.msg == "Extra data":
            raise _Unusable(f"more follows its first value, at {place}. Write one object") from None
        raise _Unusable(f"it is not valid JSON at {place}. Write it like {_EXAMPLE}") from None
    if not isinstance(document, _Pairs):
        raise _Unusable(f"it holds no names. Write one object, like {_EXAMPLE}")
    return document


def _leaves(pairs: _Pairs, outer: str = "") -> Iterator[tuple[str, object]]:
    """Yields each value, under a name that is safe in an objective, a page and a spreadsheet."""
    for key, value in pairs:
        words = re.findall(r"\w+", key[: 2 * MOST_LETTERS])
        name = "_".join([outer] * bool(outer) + words)[: MOST_LETTERS + 1]
        if isinstance(value, _Pairs):
            yield from _leaves(value, name)
        else:
            # In our tables, the ending _norm means "relative to the best algorithm".
            yield re.sub(r"(?<![^_])norm$", "normalised", name), value


def _number(value: object) -> float | None:
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        return float(value)
    return float(value) if isinstance(value, bool | float) else None


def _fault(name: str, values: list[object]) -> str:
    """Why the values of one name give no column. It is empty for a number, text or null."""
    numbers = list(map(_number, values))
    if any(isinstance(value, list) for value in values):
        return "a list, of which you must write the mean or a percentile"
    if all(number is None for number in numbers):
        is_near = any(_NEARLY_A_NUMBER.fullmatch(str(value).strip()) for value in values)
        return "a number with a unit or a comma, which must be written like 1.2" * is_near
    if any(number is not None and not math.isfinite(number) for number in numbers):
        return "not a finite number"
    if len(set(numbers)) > 1:
        return "several values under one name"
    if abs(numbers[0] or 0) > LARGEST:
        return f"a number beyond {LARGEST:g}"
    if not 0 < len(name) <= MOST_LETTERS:
        return f"a name that does not have 1 to {MOST_LETTERS} letters"
    return ""


def _metrics(document: _Pairs) -> UserMetrics:
    by_name, faulty, values = defaultdict(list), defaultdict(list), {}
    for name, value in _leaves(document):
        by_name[name].append(value)
    for name, given in by_name.items():
        if fault := _fault(name, given):
            faulty[fault].append(f'"{name}"')
        elif (number := _number(given[0])) is not None:
            values[USER + name] = number
    if len(values) > MOST_NUMBERS:
        raise _Unusable(f"it has {len(values):,} of them. Write at most {MOST_NUMBERS}")
    if not values and not faulty:
        raise _Unusable(f"it holds none. Write it like {_EXAMPLE}")
    cautions = []
    for fault, names in faulty.items():
        more = f" and {len(names) - MOST_NAMED:,} more" * (len(names) > MOST_NAMED)
        cautions.append(
            f"left out of {METRICS_FILE}: {', '.join(names[:MOST_NAMED])}{more} ({fault})"
        )
    return UserMetrics(values, cautions)


def read_user_metrics(folder: Path, was_cut_off: bool = False) -> UserMetrics:
    """The numbers in the folder's metrics.json, if it has one. Any fault is only a caution."""
    try:
        return _metrics(_document(_text(folder / METRICS_FILE)))
    except FileNotFoundError:
        return UserMetrics()
    except OSError as error:
        reason = f"it cannot be read ({error.strerror})"
    except RecursionError:
        reason = "it is nested too deeply"
    except _Unusable as error:
        reason = str(error)
    cut_off = ". The run's end stopped the client, perhaps before it had written all" * was_cut_off
    return UserMetrics(cautions=[f"{METRICS_FILE} gives no numbers: {reason}{cut_off}"])
