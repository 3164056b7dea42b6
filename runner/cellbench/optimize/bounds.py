"""Reads the bounds of a search from its table, or takes them from recordings."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np

from cellbench.analysis.intervals import Values
from cellbench.declarations import values
from cellbench.declarations.ranges import Choices, Range, Span, is_fixed, span_of
from cellbench.experiment.changing import settings_of, with_keys
from cellbench.experiment.command_keys import SEARCH_KEYS, VARIABLE
from cellbench.experiment.keys import KEYS
from cellbench.experiment.path import DEFAULT_RTT_MS
from cellbench.experiment.read import Experiment, Settings, given_as
from cellbench.optimize.networks import Space
from cellbench.support.errors import BadInput, at, suggest
from cellbench.support.units import BYTES_PER, MS_PER
from cellbench.traces.identity import Recordings
from cellbench.traces.library import Lookup, find_traces
from cellbench.traces.model import MAX_DELAY_MS, Trace
from cellbench.traces.series import bin_means

DEFAULT_BUFFER = "500p..10000p"
LEAST_RATE_BPS = 10_000
PERCENTILES, JUMP_PERCENTILE = (5, 95), 99
_NEVER_VARIED = ("duration", "warm_up", "engine")  # they say how a network is measured
_PARSERS: dict[str, values.Parser] = {
    "rate": values.rate_bps,
    "delay": values.time_ms(0, MAX_DELAY_MS),
    "length": values.time_ms(1, 3_600_000),
}


def _checked(span: Span, parse: values.Parser) -> Span:
    """The span in steps that the parser takes. A range from 0 may begin with "off"."""
    if isinstance(span, Range):
        if span.unit in MS_PER:
            finest = 1 / MS_PER[span.unit]
            span = replace(span, finest=finest / 1000 if span.low % finest else finest)
        elif span.unit in (*values.PACKET_UNITS, *BYTES_PER):
            span = replace(span, finest=Fraction(1, BYTES_PER.get(span.unit, 1)))
        with suppress(BadInput):
            span = replace(span, is_off_at_zero=parse("off") is None)
    for value in span.ends:
        parse(value)
    return span


def _percentiles(
    traces: Sequence[Trace], samples_of: Callable[[Trace], Values], percents: Sequence[int]
) -> list[float]:
    """Percentiles of the traces' samples, to two digits. Each recording weighs the same."""
    recordings, samples = Recordings(), defaultdict[str, list[float]](list)
    for trace in traces:
        samples[recordings.of(trace).recording] += list(samples_of(trace))
    if not (parts := [each for each in samples.values() if each]):
        raise BadInput("these traces are too short or too silent to give bounds. Name others.")
    weights = np.concatenate([np.full(len(each), 1 / len(each)) for each in parts])
    found = np.percentile(np.concatenate(parts), percents, weights=weights, method="inverted_cdf")
    return [float(f"{each:.2g}") for each in found]


def _rates_mbps(trace: Trace) -> Values:
    """The mean rate in each second, or NaN in an outage."""
    rates_bps = bin_means(trace.rate_bps, 1000)
    return np.where(rates_bps < LEAST_RATE_BPS, math.nan, rates_bps / 1e6)


def _known(samples: Values) -> Values:
    return samples[~np.isnan(samples)]


def _jumps(trace: Trace) -> Values:
    if trace.rate_bps.is_constant:
        return np.ones(1)
    return _known(np.exp(np.abs(np.diff(np.log(_rates_mbps(trace))))))


def _delays_ms(trace: Trace) -> Values:
    """The delay each way in each second, as a run of the trace has it."""
    down, up = trace.down.delay_ms or trace.up.delay_ms, trace.up.delay_ms or trace.down.delay_ms
    if not (down and up):
        return np.array([DEFAULT_RTT_MS / 2])
    seconds = max(trace.duration_ms // 1000, 1)
    down_ms, up_ms = (np.resize(bin_means(each, 1000), seconds) for each in (down, up))
    return (down_ms + up_ms) / 2


def _like(keys: Settings, settings: Settings) -> tuple[Settings, str]:
    """The keys with the bounds of the traces in `like` where none is given, and words on that."""
    like = keys["like"]
    units = (
        settings[name].value if name in settings else None for name in ("rate_unit", "time_unit")
    )
    lookup = Lookup(like.folder, settings["stand_ins"].value, *units)
    with at(like.place):
        traces = [trace for name in like.values for trace in find_traces(name, lookup)]
        rates = _percentiles(traces, lambda trace: _known(_rates_mbps(trace)), PERCENTILES)
        delays = _percentiles(traces, _delays_ms, PERCENTILES)
        taken = {
            "rate": span_of("..".join(f"{each:.12g}Mbit/s" for each in rates)),
            "delay": span_of("..".join(f"{round(each)}ms" for each in delays)),
            "rate_jump": _percentiles(traces, _jumps, [JUMP_PERCENTILE])[0],
        }
        taken = {k: v for k, v in taken.items() if k not in keys or keys[k].is_default}
        if not taken:
            raise BadInput("this would be ignored, since rate, delay and rate_jump are all given.")
    words = {
        "rate": "the rates span the 5th to the 95th percentile of their seconds, without outages",
        "delay": "the delays span the 5th to the 95th percentile, and are 20 ms if not recorded",
        "rate_jump": "the jump is the 99th percentile of the factors from one second to the next",
    }
    synthetic = sum(trace.synthetic for trace in traces)
    counts = f"traces: {len(traces)}" + f", SYNTHETIC: {synthetic}" * bool(synthetic)
    methods = "; ".join(words[name] for name in taken)
    origin = f"Bounds are taken from {', '.join(like.values)} ({counts}): {methods}."
    return keys | {name: replace(like, values=(each,)) for name, each in taken.items()}, origin


def _path_spans(experiment: Experiment) -> tuple[Experiment, dict[str, Span]]:
    """The experiment with the keys that its table fixes, and the spans of those that it varies."""
    settings, spans = settings_of(experiment), {}
    if settings["buffer"].is_default and "buffer" not in experiment.command_keys:
        spans["buffer"] = _checked(span_of(DEFAULT_BUFFER), KEYS["buffer"].parse)
    for name, given in experiment.command_keys.items():
        if name in SEARCH_KEYS:
            continue
        with at(given.place):
            if name not in VARIABLE:
                moved = "Move it above the first [table]." if name in KEYS else None
                hint = moved or suggest(name, [*SEARCH_KEYS, *VARIABLE])
                raise BadInput(f"a search has no such key. {hint}")
            span = _checked(span_of(given.value), KEYS[name].parse)
            if name in _NEVER_VARIED and not is_fixed(span):
                raise BadInput("this cannot be varied. Give one value.")
        first = given_as(KEYS[name], span.ends[-1], given.place, given.folder)
        experiment = with_keys(experiment, **{name: first})
        spans |= {} if is_fixed(span) else {name: span}
    return experiment, spans


def read_space(experiment: Experiment, keys: Settings) -> tuple[Experiment, Space]:
    """The bounds of a search, and its experiment with every key that is set or varied."""
    experiment, of_keys = _path_spans(experiment)
    keys, origin = _like(keys, settings_of(experiment)) if "like" in keys else (keys, "")
    of_step = {}
    for name, parse in _PARSERS.items():
        with at(keys[name].place):
            of_step[name] = _checked(keys[name].value, parse)
    jump = keys["rate_jump"].value if "rate_jump" in keys else None
    if jump and isinstance(of_step["rate"], Choices) and not is_fixed(of_step["rate"]):
        raise BadInput(f"{keys['rate'].place}: with rate_jump or like, give a range and no list.")
    space = Space(keys["steps"].value, of_step, of_keys, jump, origin)
    if all(map(is_fixed, space.spans.values())):
        raise BadInput('Nothing is varied. Give a range, like rate = "1Mbit/s..100Mbit/s".')
    return experiment, space
