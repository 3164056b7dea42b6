"""A run's transfers and video segments, and the figures made from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cellbench.measure.packet_statistics import p95_position
from cellbench.model.flow import Transfers, Video

NS_PER_S = 1e9


@dataclass
class Transfer:
    flow: int
    start_s: float
    end_s: float  # NaN if it did not finish
    bytes: int
    quality: float  # NaN if it is no video segment


def read_transfers(root: Path, stops_ms: Sequence[int]) -> list[Transfer]:
    """In the order in which they began. Nothing counts after its flow's stop."""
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


def completion_figures(own: Sequence[Transfer], load: Transfers, from_s: float) -> dict[str, float]:
    """If some of a set number did not finish, the others' times would flatter, so none is given."""
    unfinished = (load.count or len(own)) - len(finished(own))
    times_s = sorted(each.end_s - each.start_s for each in finished(own) if each.start_s >= from_s)
    is_known = times_s and not (load.count and unfinished)
    return {
        "transfers_done": len(times_s),
        "transfers_unfinished": unfinished,
        "completion_mean_s": float(np.mean(times_s)) if is_known else math.nan,
        "completion_p95_s": times_s[p95_position(len(times_s))] if is_known else math.nan,
    }


def video_figures(
    own: Sequence[Transfer], video: Video, start_s: float, from_s: float, until_s: float
) -> dict[str, float]:
    """Playing begins with the first segment. A stall that lasts to the end counts too."""
    segments = finished(own)
    if not segments:
        return {}
    stalls_s, dry_s = [], segments[0].end_s
    for got_s in [*(each.end_s for each in segments), until_s]:
        if got_s > max(dry_s, from_s):
            stalls_s.append(got_s - max(dry_s, from_s))
        dry_s = max(dry_s, got_s) + video.segment_ms / 1000
    figures = {"video_startup_s": segments[0].end_s - start_s}
    figures |= {"video_stalls": len(stalls_s), "video_stall_s": sum(stalls_s)}
    if qualities := [int(each.quality) for each in segments if each.end_s > from_s]:
        figures["video_quality"] = float(np.mean(qualities))
        figures["video_mbps"] = float(np.take(video.ladder_bps, qualities).mean()) / 1e6
        figures["video_switches"] = int(np.count_nonzero(np.diff(qualities)))
    return figures
