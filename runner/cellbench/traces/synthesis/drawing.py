"""Draws a trace from a recording's parameters."""

import math
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from cellbench.support.digest import digest
from cellbench.support.units import format_ms
from cellbench.traces.model import STAND_IN_PREFIX, Channel, Steps, Trace
from cellbench.traces.outages import MIN_OUTAGE_MS
from cellbench.traces.series import Floats, check_period
from cellbench.traces.synthesis.model import LEVELS, Part, Process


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
        recording=STAND_IN_PREFIX + (part.part_of or part.recording),
        resolution=format_ms(part.step_ms),
        synthetic=True,
        shapes_uplink=part.shapes_uplink,
        rtt_origin=part.rtt_origin,
        loss_origin=part.loss_origin,
        notes=("Synthetic: drawn from a model that was fitted to a recording.",),
    )


def _draw_live(part: Part, count: int, random: np.random.RandomState) -> NDArray[np.bool_]:
    """Marks the steps that are outside outages.

    The outages have the fitted number and total length, and are split and placed at random.
    """
    expected = part.outages * count * part.step_ms / part.duration_ms
    number = int(expected + random.random_sample())
    if not number:
        return np.ones(count, bool)
    shortest = math.ceil(MIN_OUTAGE_MS / part.step_ms)
    total = round(part.outage_share * count * number / expected)
    extra = random.multinomial(max(0, total - number * shortest), random.dirichlet([1] * number))
    lengths = shortest + extra
    live_count = max(1, count - int(lengths.sum()))
    positions = np.repeat(random.randint(1, live_count + 1, number), lengths)
    return np.insert(np.ones(live_count, bool), positions, False)[:count]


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
