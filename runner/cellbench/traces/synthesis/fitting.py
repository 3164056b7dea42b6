"""Finds the parameters of each recording."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from cellbench.traces import catalog
from cellbench.traces.edits import refuse_light_service
from cellbench.traces.identity import Recordings
from cellbench.traces.model import Trace
from cellbench.traces.options import split_options
from cellbench.traces.outages import outages
from cellbench.traces.series import Floats, autocorrelation, bin_means, correlation, cut
from cellbench.traces.synthesis.model import LEVELS, MIN_STEP_MS, Part, Process

PER_PACKET_STEP_MS = 100
_MEMORY_MS = 10_000  # the longest lag that the fit looks at


def fit(traces: Sequence[Trace]) -> list[Part]:
    windows = defaultdict(list)
    for trace in map(Recordings().of, traces):
        refuse_light_service(trace, f"{trace.name}: a model")
        # Where several files of the library are one recording, each has a stand-in of its own.
        name = split_options(trace.name)[0]
        is_part = name in catalog.recordings() and catalog.recordings()[name][1].part_of
        windows[name if is_part else trace.recording].append(trace)
    return [_fit_part(recording, each) for recording, each in windows.items()]


def _fit_part(recording: str, windows: list[Trace]) -> Part:
    first = windows[0]
    step_ms = max(MIN_STEP_MS, round(float(np.median(first.rate_bps.lengths_ms))))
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
        found["rtt_origin"] = first.rtt_origin
        found["delay_ms"] = _fit_process(delays_ms, step_ms)
        found["delay_follows_rate"] = round(correlation(_ranks(delays_ms), _ranks(rates_bps)), 2)
    losses = [bin_means(each, step_ms) for trace in windows if (each := trace.down.loss_pct)]
    if losses and (lossy := (losses_pct := np.concatenate(losses)) > 1e-6).any():
        found["loss_origin"] = first.loss_origin
        found["loss_pct"] = _fit_process(losses_pct[lossy], step_ms)
        found["lossy_share"] = _rounded(float(lossy.mean()))
    return Part.model_validate(
        {
            "recording": recording,
            "part_of": None if first.recording == recording else first.recording,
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
    errors = (((1 - share) * quick**lags + share * slow**lags - seen) ** 2).sum(axis=1)
    # Quick and slow swapped fit equally well; the processor's rounding must not choose.
    best = np.flatnonzero(errors <= errors.min() + 1e-12)[0]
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
    """Returns each value's rank, from 0 to 1. Equal values share a rank."""
    _, inverse, counts = np.unique(values.round(3), return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[inverse] / len(values))
