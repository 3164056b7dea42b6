"""The metrics by which algorithms are ranked, and what a lead in each is called."""

from dataclasses import dataclass

from cellbench.analysis.calls import FRAME_DELAY, FRAMES_LATE
from cellbench.analysis.tails import P50, P95, P99


@dataclass(frozen=True)
class Measure:
    name: str  # as in ranking.csv
    best: str  # as in "CUBIC has ..."
    column: str
    lowest: bool = False


THROUGHPUT = Measure("throughput", "the most throughput", "throughput_mbps")
DELAY = Measure("delay", "the least queuing delay", "queue_delay_mean_ms", lowest=True)
FAIRNESS = Measure("fairness", "the highest Jain's index", "jain")
COMPLETION = Measure("completion time", "the shortest completion time", "completion_mean_s", True)
VIDEO = Measure("video bitrate", "the highest video bitrate", "video_mbps")
OF_CALL = [
    Measure("frame delay", "the least p95 frame delay", FRAME_DELAY, lowest=True),
    Measure("late or lost frames", "the fewest late or lost frames", FRAMES_LATE, lowest=True),
]
OF_ARRIVALS = [
    Measure(f"{name} completion time", f"the shortest {name} completion time", column, lowest=True)
    for name, column in (("mean", COMPLETION.column), ("median", P50), ("p95", P95), ("p99", P99))
]
