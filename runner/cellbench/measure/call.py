"""What became of a call's frames, from the datagrams that reached its receiver."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cellbench.guest.abi import Fate
from cellbench.measure.conservation import failed_check, require_equal
from cellbench.measure.counters import Counters
from cellbench.measure.packet_statistics import PacketStatistics
from cellbench.measure.percentile import position_of
from cellbench.model.flow import Call
from cellbench.model.frames import FRAME, LATE_MS, Frames
from cellbench.model.run import Run

ARRIVAL = np.dtype([("number", "<u4"), ("time_ns", "<u8")])  # of shells/call.c
HANDED_OVER_MS = 3  # by then, what left the bottleneck in the last millisecond is in the socket


@dataclass(frozen=True)
class FrameStatistics:
    """Of the frames made after the warm-up, and at least LATE_MS before the end of the run."""

    count: int = 0
    late_pct: float = math.nan  # with the lost ones
    lost_pct: float = math.nan
    stuck_pct: float = math.nan
    mean_ms: float = math.nan
    p95_ms: float = math.nan
    setup_ms: float = 0  # from the call's start until its sender knew the way


def frame_statistics(
    frames: Frames, arrived_ms: NDArray[np.float64], is_held: NDArray[np.bool_], span_ms: range
) -> FrameStatistics:
    """Sums up the frames, given each datagram's arrival or NaN, and whether it is still on its way.

    A frame that is stuck at the end counts with its wait so far. A lost one has no delay. The last
    LATE_MS are left out whole, since to keep only those frames that had arrived would flatter.
    """
    is_judged = (frames["made_ms"] >= span_ms.start) & (frames["made_ms"] < span_ms.stop - LATE_MS)
    if not is_judged.any():
        return FrameStatistics()
    firsts = frames["datagrams"].cumsum(dtype=np.int64) - frames["datagrams"]
    whole_ms = np.maximum.reduceat(np.where(is_held, span_ms.stop, arrived_ms), firsts)
    # The guest's own work takes some microseconds, which the rounding takes out.
    delays_ms = (whole_ms - frames["made_ms"]).round(1)[is_judged]
    is_lost = np.isnan(delays_ms)
    is_stuck = np.logical_or.reduceat(is_held, firsts)[is_judged] & ~is_lost
    known_ms = np.sort(delays_ms[~is_lost])
    return FrameStatistics(
        count=len(delays_ms),
        late_pct=100 * float((is_lost | is_stuck | (delays_ms > LATE_MS)).mean()),
        lost_pct=100 * float(is_lost.mean()),
        stuck_pct=100 * float(is_stuck.mean()),
        mean_ms=float(known_ms.mean()) if len(known_ms) else math.nan,
        p95_ms=float(known_ms[position_of(95, len(known_ms))]) if len(known_ms) else math.nan,
    )


def held_datagrams(arrived_ms: NDArray[np.float64], queued: int, delayed: int) -> NDArray[np.bool_]:
    """Which datagrams were still on their way, of so many in or behind the queue, and before it.

    They are among those after the last to arrive: the oldest, and the newest. The rest were lost.
    """
    is_held, is_missing = np.zeros(len(arrived_ms), bool), np.isnan(arrived_ms)
    after_last = np.flatnonzero(~is_missing).max(initial=-1) + 1
    is_held[after_last : after_last + queued] = True
    is_held[max(after_last, len(is_held) - delayed) :] = True
    return is_held


def _received(
    run: Run, index: int, counters: Counters, departed: int, root: Path
) -> NDArray[np.void]:
    """The datagrams that arrived within the run, once they are checked against the path's count."""
    arrivals = np.fromfile(root / f"call.{index}.arrivals", ARRIVAL)
    path = counters.path(run.flows[index].is_upward)
    behind = sum(stage.held for stage in path.stages[path.job.measured + 1 :])
    # mm-link goes on after the run, so its last milliseconds cannot be told from the next.
    least, most = (
        int((arrivals["time_ns"] < (run.duration_ms + ms) * 10**6).sum())
        for ms in (0, HANDED_OVER_MS)
    )
    if not least <= departed <= most + behind:
        raise failed_check(
            f"datagrams of flow {index} out of the bottleneck: {departed}, but received: {most}"
        )
    return arrivals[:departed]


def _connected_ms(run: Run, index: int, root: Path) -> int:
    """When the sender knew the way to the receiver. Behind Mahimahi's NAT it awaits a greeting."""
    if run.engine != "mahimahi":
        return 0
    file = root / f"call.{index}.connected"
    return int(file.read_text()) if file.exists() else run.duration_ms + 1


def _measure_call(
    run: Run, index: int, counters: Counters, packets: PacketStatistics, root: Path
) -> FrameStatistics:
    flow, connected_ms = run.flows[index], _connected_ms(run, index, root)
    frames = np.fromfile(root / f"call.{index}.frames", FRAME)
    frames = frames[(frames["made_ms"] >= connected_ms) & (frames["made_ms"] <= run.duration_ms)]
    sent, fates = int(frames["datagrams"].sum()), packets.logged[int(flow.is_upward), index]
    require_equal(f"datagrams in flow {index}'s frames", sent, "into the path", int(fates.sum()))

    arrivals = _received(run, index, counters, int(fates[Fate.DEPARTED]), root)
    arrived_ms = np.full(sent, math.nan)
    arrived_ms[arrivals["number"]] = arrivals["time_ns"] / 1e6
    distinct = int(np.isfinite(arrived_ms).sum())
    require_equal(f"datagrams received by flow {index}", len(arrivals), "distinct ones", distinct)
    queued = fates[Fate.QUEUED] + fates[Fate.DEPARTED] - len(arrivals)
    is_held = held_datagrams(arrived_ms, queued, fates[Fate.DELAYED])
    span_ms = range(run.warm_up_ms, run.duration_ms)
    statistics = frame_statistics(frames, arrived_ms, is_held, span_ms)
    return replace(statistics, setup_ms=max(0, connected_ms - flow.start_ms))


def measure_calls(
    run: Run, counters: Counters, packets: PacketStatistics, root: Path
) -> dict[int, FrameStatistics]:
    """Measures each flow that is a call. Raises RunFailed unless its datagrams add up."""
    return {
        index: _measure_call(run, index, counters, packets, root)
        for index, flow in enumerate(run.flows)
        if isinstance(flow.load, Call)
    }
