"""A small model of traces: fitting it, and drawing from it by a seed.

Each recording gets its own few parameters. A series is a distribution and a memory: values from
the distribution are put in the order of a Gaussian process, the sum of a quick and a slow
first-order autoregression. Outages and lossy steps fall at random, at their fitted frequency.
"""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, product
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from cellbench.cache import digest
from cellbench.traces.formats.documents import Amount, validated
from cellbench.traces.formats.native import refuse_other_version
from cellbench.traces.model import MAX_PERIOD_MS, Channel, Steps, Trace
from cellbench.traces.outages import MIN_OUTAGE_MS, outages
from cellbench.traces.series import bin_means, check_period, cut
from cellbench.traces.source import Source
from cellbench.units import format_ms

VERSION_KEY, VERSION = "cellbench_model", 1
LEVELS = (0, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 1)  # of the quantiles that are kept
PER_PACKET_STEP_MS = 100
_MIN_STEP_MS = 10
_MEMORY_MS = 10_000  # the longest lag that the fit looks at

Floats = NDArray[np.float64]
Share = Annotated[float, Field(ge=0, le=1)]
Correlation = Annotated[float, Field(ge=-1, le=1)]


class _Parameters(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Process(_Parameters):
    mean: Amount
    quantiles: Annotated[list[Amount], Field(min_length=len(LEVELS), max_length=len(LEVELS))]
    quick: Correlation  # from one step to the next
    slow: Correlation
    slow_share: Share  # of the variance


class Part(_Parameters):
    """The model of one recording."""

    recording: str
    duration_ms: Annotated[int, Field(gt=0)]
    step_ms: Annotated[int, Field(ge=_MIN_STEP_MS, le=MAX_PERIOD_MS)]
    rate_bps: Process  # outside outages
    outages: Annotated[int, Field(ge=0)] = 0  # in `duration_ms`
    outage_share: Annotated[float, Field(ge=0, lt=1)] = 0
    delay_ms: Process | None = None
    delay_follows_rate: Correlation = 0
    loss_pct: Process | None = None  # in lossy steps
    lossy_share: Share = 0
    shapes_uplink: bool = False


class _Model(_Parameters):
    cellbench_model: int
    parts: Annotated[list[Part], Field(min_length=1)]


def read_model(source: Source) -> list[Part]:
    try:
        document = json.loads(source.text())
    except ValueError:
        document = None
    if not isinstance(document, dict) or VERSION_KEY not in document:
        raise source.error('this is no model. "cellbench trace fit" makes one.')
    refuse_other_version(source, document[VERSION_KEY], VERSION)
    return validated(source, _Model, document).parts


def model_text(parts: Sequence[Part]) -> str:
    lines = ",\n".join(part.model_dump_json(exclude_defaults=True) for part in parts)
    return f'{{"{VERSION_KEY}": {VERSION}, "parts": [\n{lines}\n]}}\n'


def fit(traces: Sequence[Trace]) -> list[Part]:
    windows = defaultdict(list)
    for trace in traces:
        windows[trace.recording or trace.name].append(trace)
    return [_fit_part(recording, each) for recording, each in windows.items()]


def _fit_part(recording: str, windows: list[Trace]) -> Part:
    first = windows[0]
    step_ms = max(_MIN_STEP_MS, round(float(np.median(first.rate_bps.lengths_ms))))
    if first.resolution in ("per-packet", "exact"):
        step_ms = PER_PACKET_STEP_MS
    gaps = [outages(trace.rate_bps) for trace in windows]
    duration_ms = sum(trace.duration_ms for trace in windows)
    rates_bps = np.concatenate([bin_means(trace.rate_bps, step_ms) for trace in windows])
    live = np.concatenate(
        [_live(trace, each, step_ms) for trace, each in zip(windows, gaps, strict=True)]
    )
    live |= not live.any()
    outage_share = min(sum(end - start for each in gaps for start, end in each) / duration_ms, 0.99)
    mean_bps = sum(trace.rate_bps.mean * trace.duration_ms for trace in windows) / duration_ms
    found: dict[str, object] = {}
    if all(trace.down.delay_ms for trace in windows):
        delays_ms = np.concatenate([_one_way_ms(trace, step_ms) for trace in windows])
        found["delay_ms"] = _fit_process(delays_ms, step_ms)
        found["delay_follows_rate"] = round(correlation(_ranks(delays_ms), _ranks(rates_bps)), 2)
    losses = [bin_means(each, step_ms) for trace in windows if (each := trace.down.loss_pct)]
    if losses and (lossy := (losses_pct := np.concatenate(losses)) > 1e-6).any():
        found["loss_pct"] = _fit_process(losses_pct[lossy], step_ms)
        found["lossy_share"] = _rounded(float(lossy.mean()))
    return Part.model_validate(
        {
            "recording": recording,
            "duration_ms": duration_ms,
            "step_ms": step_ms,
            "rate_bps": _fit_process(rates_bps[live], step_ms, mean_bps / (1 - outage_share)),
            "outages": sum(map(len, gaps)),
            "outage_share": _rounded(outage_share),
            "shapes_uplink": first.shapes_uplink,
            **found,
        }
    )


def _live(trace: Trace, gaps: list[tuple[int, int]], step_ms: int) -> NDArray[np.bool_]:
    """Which steps have their middle outside every outage."""
    middles_ms = (np.arange(max(1, trace.duration_ms // step_ms)) + 0.5) * step_ms
    edges_ms = np.array(gaps).ravel()
    return np.asarray(np.searchsorted(edges_ms, middles_ms) % 2 == 0)


def _one_way_ms(trace: Trace, step_ms: int) -> Floats:
    """Half the round trip, since the model has the same delay each way."""
    delays = [each for each in (trace.down.delay_ms, trace.up.delay_ms) if each]
    binned = [bin_means(cut(each, 0, trace.duration_ms), step_ms) for each in delays]
    return np.asarray(np.sum(binned, axis=0) / 2)


def _fit_process(values: Floats, step_ms: int, mean: float | None = None) -> Process:
    ranks = _ranks(values)
    lags = np.unique(np.geomspace(1, max(2, min(_MEMORY_MS // step_ms, len(values) // 4)), 12) // 1)
    seen = np.array([autocorrelation(ranks, int(lag)) for lag in lags])
    quick, slow, share = np.array(
        list(
            product(
                np.arange(-3, 10) / 10,
                (0.5, 0.7, 0.8, 0.9, 0.95, 0.97, 0.98, 0.99, 0.995, 0.998),
                np.arange(21) / 20,
            )
        )
    ).T[:, :, None]
    best = (((1 - share) * quick**lags + share * slow**lags - seen) ** 2).sum(axis=1).argmin()
    return Process(
        mean=_rounded(float(values.mean()) if mean is None else mean),
        quantiles=[_rounded(max(0, each)) for each in np.quantile(values, LEVELS)],
        quick=float(quick[best, 0]),
        slow=float(slow[best, 0]),
        slow_share=float(share[best, 0]),
    )


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _ranks(values: Floats) -> Floats:
    """From 0 to 1; equal values share a rank."""
    _, places, counts = np.unique(values.round(3), return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[places] / len(values))


def correlation(first: Floats, second: Floats) -> float:
    """0 where either does not vary."""
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0
    return float(np.corrcoef(first, second)[0, 1])


def autocorrelation(values: Floats, lag: int) -> float:
    return correlation(values[:-lag], values[lag:])


def draw(part: Part, duration_ms: int, seed: int) -> Trace:
    check_period(duration_ms)
    # numpy keeps this generator's stream the same in every release.
    random = np.random.RandomState(int(digest(part.recording, str(seed))[:8], 16))
    count = math.ceil(duration_ms / part.step_ms)
    ends_ms = np.minimum(part.step_ms * np.arange(1, count + 1), duration_ms)
    live = _draw_live(part, count, random)
    order = _gaussian(part.rate_bps, count, random)
    rates_bps = np.zeros(count)
    rates_bps[live] = _in_order_of(part.rate_bps, order[live])
    delay_ms = loss_pct = None
    if part.delay_ms:
        own = math.sqrt(1 - part.delay_follows_rate**2) * _gaussian(part.delay_ms, count, random)
        delays_ms = _in_order_of(part.delay_ms, part.delay_follows_rate * order + own)
        delay_ms = Steps.of(ends_ms, delays_ms.round(3))
    if part.loss_pct:
        lossy = np.sort(random.permutation(count)[: max(1, round(part.lossy_share * count))])
        losses_pct = np.zeros(count)
        losses_pct[lossy] = _in_order_of(
            part.loss_pct, _gaussian(part.loss_pct, len(lossy), random)
        )
        loss_pct = Steps.of(ends_ms, np.minimum(losses_pct, 100).round(3))
    down = Channel(Steps.of(ends_ms, rates_bps.round()), delay_ms, loss_pct)
    return Trace(
        part.recording,
        down,
        down if part.shapes_uplink else Channel(delay_ms=delay_ms),
        "model",
        recording=f"stand-in/{part.recording}",
        resolution=format_ms(part.step_ms),
        synthetic=True,
        shapes_uplink=part.shapes_uplink,
        notes=("Synthetic: drawn from a model that was fitted to a recording.",),
    )


def _draw_live(part: Part, count: int, random: np.random.RandomState) -> NDArray[np.bool_]:
    """Outages of the fitted number and total length, split and placed at random."""
    expected = part.outages * count * part.step_ms / part.duration_ms
    number = int(expected + random.random_sample())
    if not number:
        return np.ones(count, bool)
    shortest = math.ceil(MIN_OUTAGE_MS / part.step_ms)
    total = round(part.outage_share * count * number / expected)
    extra = random.multinomial(max(0, total - number * shortest), random.dirichlet([1] * number))
    lengths = shortest + extra
    live_count = max(1, count - int(lengths.sum()))
    places = np.repeat(random.randint(1, live_count + 1, number), lengths)
    return np.insert(np.ones(live_count, bool), places, False)[:count]


def _gaussian(process: Process, count: int, random: np.random.RandomState) -> Floats:
    def autoregression(memory: float) -> Floats:
        fresh = math.sqrt(1 - memory**2)
        noise = random.standard_normal(count).tolist()
        return np.array(list(accumulate(noise, lambda last, new: memory * last + fresh * new)))

    quick, slow = autoregression(process.quick), autoregression(process.slow)
    return math.sqrt(1 - process.slow_share) * quick + math.sqrt(process.slow_share) * slow


def _in_order_of(process: Process, order: Floats) -> Floats:
    """The process's distribution, at its mean, with the highest value where `order` is highest."""
    levels = (order.argsort().argsort() + 0.5) / len(order)
    values = np.interp(levels, LEVELS, process.quantiles)
    return np.asarray(values * process.mean / values.mean() if values.any() else values)
