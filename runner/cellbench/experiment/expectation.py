"""An [expect.NAME] table: a bound on a metric, or on the ratio of two. See docs/expectations.md."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from cellbench.declarations.key import Key, Role, by_name
from cellbench.declarations.values import OneOf, Parser, text, time_ms
from cellbench.experiment.keys import FLOW_KEYS, KEYS, keys_with
from cellbench.experiment.sysctl_keys import PREFIX, SYSCTL, SYSCTL_KEYS, flattened, key_of
from cellbench.support.errors import BadInput, at, suggest
from cellbench.support.units import parse_quantity

LABELS = ("case", "algorithm", "trace", "group")
# Labels stand for these, or they tell apart only the repeats, which are taken together.
NOT_SELECTABLE = keys_with(Role.COMPARED)
BOUNDS = ("at_least", "above", "at_most", "below")


def _number(value: object) -> float:
    if not isinstance(value, int | float) or isinstance(value, bool) or not abs(value) < math.inf:
        raise BadInput(f"{value!r} is no number. Give one without quotes, in the column's unit.")
    return float(value)


def _span_ms(value: object) -> tuple[int | None, int | None]:
    parts = [part.strip() for part in str(value).split("..")]
    if len(parts) != 2:
        raise BadInput(f'"{value}" is no span of time. Write it like "10s..20s" or "10s..".')
    first_ms, last_ms = (time_ms(0)(part) if part else None for part in parts)
    if last_ms is not None and last_ms <= (first_ms or 0):
        raise BadInput(f"{value} holds no time. Give the earlier end first.")
    return first_ms, last_ms


def _tolerance(value: object) -> Callable[[float], float]:
    """Parses `within` into a function from the value aimed at to the distance allowed."""
    if isinstance(value, str):
        share = float(parse_quantity(value, {"%": 1}, ("%",))) / 100
        return lambda near: share * abs(near)
    if (distance := _number(value)) < 0:
        raise BadInput(f"{value} is negative. Give 0 or more.")
    return lambda _: distance


def _keys(*keys: tuple[str, Parser, object, str]) -> dict[str, Key]:
    return by_name(*(Key(key[0], Role.PLAN, *key[1:]) for key in keys))


_SUMMARIES = ("mean", "median", "min", "max")
METRIC_KEYS = _keys(
    ("column", text, None, "The metric, such as goodput_mbps, throughput_norm, jain or harm."),
    ("flow", text, None, "The name of the flows to measure. Default: those under test."),
    ("during", _span_ms, None, "Take the column from this part of the time series."),
    (
        "statistic",
        OneOf(*_SUMMARIES, "variation"),
        "mean",
        "Of repeats, flows and samples: mean, median, min, max or variation.",
    ),
)
EXPECT_KEYS = METRIC_KEYS | _keys(
    ("claim", text, None, "What is expected, in words."),
    ("per", OneOf("trace", "group"), "trace", "Judge each trace, or each group."),
    ("combine", OneOf(*_SUMMARIES), None, "Judge only the settings' mean, median, min or max."),
    *(
        (name, _number, None, f"The metric must be {name.replace('_', ' ')} this.")
        for name in BOUNDS
    ),
    ("near", _number, None, "The metric must be near this; `within` says how near."),
    ("within", _tolerance, None, "A distance from `near`, or a share of it like 25%."),
)


@dataclass(frozen=True)
class Metric:
    column: str
    flow: str | None = None
    during: tuple[int | None, int | None] | None = None  # in ms
    statistic: str = "mean"


@dataclass(frozen=True)
class Expectation:
    name: str
    claim: str
    expected: str  # for people
    bounds: dict[str, float]
    metric: Metric
    where: dict[str, dict[Any, object]]  # for each name, its values as parsed and as written
    over_metric: Metric | None  # None: it is no ratio
    over: dict[str, Any]  # how the divisor's runs differ
    per: str
    combine: str | None


def selector(name: str) -> Parser:
    """The parser of a name by which runs are selected."""
    parts = name.split(".")
    if name in LABELS:
        return text
    if name in KEYS and name not in NOT_SELECTABLE:
        return KEYS[name].parse
    if len(parts) == 3 and parts[0] == "flow" and parts[2] in FLOW_KEYS:
        return FLOW_KEYS[parts[2]].parse
    if name in SYSCTL_KEYS:
        return SYSCTL_KEYS[name].parse
    if name.startswith("net"):
        raise BadInput(f'a sysctl is selected as "{PREFIX}NAME", in quotes.')
    if name in EXPECT_KEYS:
        raise BadInput('it belongs beside `where`. A key of a flow takes quotes: "flow.NAME.rtt".')
    known = [*LABELS, *KEYS.keys() - NOT_SELECTABLE]
    raise BadInput(f"runs cannot be selected by this. {suggest(name, known)}")


def is_about(table: Mapping[str, Any], cases: Collection[str]) -> bool:
    """Whether an unchecked table selects among these cases only."""
    named = where.get("case") if isinstance(where := table.get("where"), dict) else None
    listed = named if isinstance(named, list) else [named]
    return bool(named) and all(str(each) in cases for each in listed)


def _bounds(given: Mapping[str, Any]) -> dict[str, float]:
    bounds = {name: given[name] for name in BOUNDS if name in given}
    if ("near" in given) != ("within" in given) or bool(bounds) == ("near" in given):
        raise BadInput(f"give either `near` and `within`, or any of {', '.join(BOUNDS)}.")
    if not bounds:
        near, distance = given["near"], given["within"](given["near"])
        # Rounded, so that 0.92 within 0.04 begins at 0.88 and not just above it.
        ends = (float(f"{end:.12g}") for end in (near - distance, near + distance))
        return dict(zip(("at_least", "at_most"), ends, strict=True))
    lowest = max(bounds.get("at_least", -math.inf), bounds.get("above", -math.inf))
    if lowest > min(bounds.get("at_most", math.inf), bounds.get("below", math.inf)):
        raise BadInput("no value can meet these bounds. Swap them.")
    return bounds


def _in_words(table: Mapping[str, Any], bounds: Mapping[str, float]) -> str:
    def listed(part: Mapping[str, object]) -> str:
        return " ".join(str(v) if k == "column" else f"{k}={v}" for k, v in part.items())

    metric = listed({name: table[name] for name in METRIC_KEYS if name in table})
    ratio = f" ÷ ({listed(table['over'])})" if "over" in table else ""
    limits = " and ".join(f"{name.replace('_', ' ')} {value:g}" for name, value in bounds.items())
    if bounds.keys() == {"at_least", "at_most"}:
        limits = f"{bounds['at_least']:g} to {bounds['at_most']:g}"
    return f"{metric}{ratio}: {limits}"


def read_expectation(
    name: str, table: Mapping[str, Any], place_of: Callable[[str], str]
) -> Expectation:
    def entries(key: str) -> Mapping[str, Any]:
        if key in table and not (isinstance(table[key], dict) and table[key]):
            example = f'{key} = {{ algorithm = "bbr" }}'
            raise BadInput(f"{place_of(f'expect.{name}.{key}')}: give a table, like {example}.")
        found = {}
        for written, entry in table.get(key, {}).items():
            if written.partition(".")[0] != SYSCTL:
                found[written] = entry
                continue
            for sysctl, value in flattened({written: entry}):
                with at(place_of(f"expect.{name}.{key}.{sysctl}")):
                    found[key_of(sysctl.removeprefix(PREFIX))] = value
        return found

    given, where, changes, over = {}, {}, {}, {}
    for key in (key for key in table if key not in ("where", "over")):
        with at(place_of(f"expect.{name}.{key}")):
            if key not in EXPECT_KEYS:
                moved = "It belongs in `where`." if key in (*LABELS, *KEYS) else None
                hint = moved or suggest(key, [*EXPECT_KEYS, "where", "over"])
                raise BadInput(f"an expectation has no such key. {hint}")
            given[key] = EXPECT_KEYS[key].parse(table[key])
    for key, entry in entries("where").items():
        with at(place_of(f"expect.{name}.where.{key}")):
            if entry == []:
                raise BadInput("give at least one value.")
            listed = entry if isinstance(entry, list) else [entry]
            where[key] = {selector(key)(each): each for each in listed}
    for key, entry in entries("over").items():
        with at(place_of(f"expect.{name}.over.{key}")):
            if isinstance(entry, list) or key == "group":
                raise BadInput("a ratio has one divisor. Give one value, and a trace for a group.")
            if key in METRIC_KEYS:
                changes[key] = METRIC_KEYS[key].parse(entry)
            else:
                over[key] = selector(key)(entry)
    with at(place_of(f"expect.{name}")):
        if "column" not in given:
            raise BadInput('it names no metric. Add a line like: column = "goodput_mbps"')
        bounds = _bounds(given)
    metric = Metric(
        **{each.name: given[each.name] for each in fields(Metric) if each.name in given}
    )
    return Expectation(
        name=name,
        claim=given.get("claim", ""),
        expected=_in_words(table, bounds),
        bounds=bounds,
        metric=metric,
        where=where,
        over_metric=replace(metric, **changes) if "over" in table else None,
        over=over,
        per=given.get("per", "trace"),
        combine=given.get("combine"),
    )
