"""A run's transfers and video segments, and how the segments play."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cellbench.model.flow import Video

NS_PER_S = 1e9


@dataclass
class Transfer:
    flow: int
    start_s: float
    end_s: float  # NaN if it did not finish
    bytes: int
    quality: float  # NaN if it is no video segment


def read_transfers(root: Path, stops_ms: Sequence[int]) -> list[Transfer]:
    """Reads the transfers in the order in which they began, up to each flow's stop."""
    transfers, latest = [], {}
    for line in (root / "transfers").read_text().splitlines():
        flow, time_ns, *about = map(int, line.split())
        if time_ns // 10**6 > stops_ms[flow]:
            continue
        if about:
            quality = about[1] if about[1] >= 0 else math.nan
            latest[flow] = Transfer(flow, time_ns / NS_PER_S, math.nan, about[0], quality)
            transfers.append(latest[flow])
        else:
            latest[flow].end_s = time_ns / NS_PER_S
    return transfers


def finished(transfers: Sequence[Transfer]) -> list[Transfer]:
    return [each for each in transfers if not math.isnan(each.end_s)]


@dataclass(frozen=True)
class Playback:
    startup_s: float = math.nan
    stalls: float = math.nan
    stall_s: float = math.nan
    quality: float = math.nan
    mbps: float = math.nan
    switches: float = math.nan


def playback(
    own: Sequence[Transfer], video: Video, start_s: float, from_s: float, until_s: float
) -> Playback:
    """Plays one flow's segments, from the first on. A stall that lasts to the end counts too."""
    segments = finished(own)
    if not segments:
        return Playback()
    stalls_s, dry_s = [], segments[0].end_s
    for got_s in [*(each.end_s for each in segments), until_s]:
        if got_s > max(dry_s, from_s):
            stalls_s.append(got_s - max(dry_s, from_s))
        dry_s = max(dry_s, got_s) + video.segment_ms / 1000
    waits = segments[0].end_s - start_s, len(stalls_s), sum(stalls_s)
    qualities = [int(each.quality) for each in segments if each.end_s > from_s]
    if not qualities:
        return Playback(*waits)
    return Playback(
        *waits,
        quality=float(np.mean(qualities)),
        mbps=float(np.take(video.ladder_bps, qualities).mean()) / 1e6,
        switches=int(np.count_nonzero(np.diff(qualities))),
    )
