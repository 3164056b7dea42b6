"""What a shell says before and after its command, on standard error."""

import math

import pandas as pd

from cellbench.analysis.lower_bounds import queued_caution, understates_delay
from cellbench.experiment.plan import Planned
from cellbench.measure.counters import Counters, PathTotals
from cellbench.measure.flows import Metrics
from cellbench.model.run import Run


def opening(planned: Planned) -> str:
    run, labels = planned.run, planned.labels
    assert run.program is not None
    trace = labels["trace"] + " (SYNTHETIC)" * labels["synthetic"]
    pace = ", held back to the wall clock" if run.program.real_time else ""
    return (
        f"cellbench: {trace}, uplink {labels['uplink']}, RTT {run.rtt_ms(run.flows[0]):.4g} ms, "
        f"{run.flows[0].label} by default, {run.engine} engine.\n"
        f"cellbench: time is virtual{pace}; the program's computing takes none of it."
    )


def _gro(path: PathTotals) -> str:
    if math.isnan(segments := path.merged_segments(0)):
        return ""
    return f"\n            GRO put {segments:.1f} segments in a packet of data, on average"


def summary(run: Run, counters: Counters, metrics: Metrics) -> str:
    down = (
        f"{metrics['throughput_mbps']:.2f} of {metrics['capacity_mbps']:.2f} Mbit/s, "
        f"{metrics['packets_sent']:.0f} packets sent, {metrics['drops']:.0f} dropped"
    )
    if not math.isnan(mean_ms := metrics["queue_delay_mean_ms"]):
        down += f", queuing delay mean {mean_ms:.1f} ms, p95 {metrics['queue_delay_p95_ms']:.0f} ms"
    if understates_delay(pd.DataFrame([metrics])).item():
        down += f"\n            warning: {queued_caution(metrics['queue_wait_at_end_ms'])}"
    if not math.isnan(wired_ms := metrics.get("wired_queue_delay_mean_ms", math.nan)):
        down += f"\n            and before that {wired_ms:.1f} ms on average in the wired queue"
    path = counters.paths["up"]
    up = f"{path.whole.left_bytes * 8 / run.duration_ms / 1000:.2f} Mbit/s, "
    up += f"{path.whole.left} packets delivered"
    if run.engine == "fast":  # mm-link does not tell what it drops
        up += f", {path.dropped} dropped"
    return (
        f"cellbench: the link over {run.duration_ms / 1000:.3f} s of virtual time\n"
        f"  downlink: {down}{_gro(counters.paths['down'])}\n  uplink:   {up}{_gro(path)}"
    )
