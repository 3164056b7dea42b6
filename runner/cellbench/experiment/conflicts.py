"""Keys that make no sense together, or that would be ignored in silence."""

from collections.abc import Callable, Sequence

from cellbench.experiment.flows import FlowTable, flow_names, flow_tables
from cellbench.experiment.path import AQM_TIMES_MS
from cellbench.experiment.point import Point
from cellbench.link.direction import LINUX_QUEUES
from cellbench.model.run import RecordingOptions, Run

MAX_SERIES_ROWS = 10_000_000
SYN_WINDOW_PACKETS = 44

_Need = tuple[Callable[[FlowTable], object], str]
_AQM: _Need = (lambda at: at["queue"] in AQM_TIMES_MS, 'a queue such as "codel"')
_SIZE: _Need = (lambda at: at["size"], 'a size, such as "1MB"')
_VIDEO: _Need = (lambda at: at["video"], 'a video, such as "1Mbit/s 3Mbit/s"')
_OUTAGE: _Need = (lambda at: at["outage"], 'an outage, such as "1s"')
# What each key needs, somewhere in the sweep, to have any effect.
_NEEDS: dict[str, _Need] = {
    "queue_target": _AQM,
    "queue_interval": _AQM,
    "ecn": (
        lambda at: at["queue"] in LINUX_QUEUES or at["ce_threshold"],
        'something that marks: queue = "fq_codel" or "cake", or a ce_threshold',
    ),
    "burst": (lambda at: at["service"] == "smooth", 'service = "smooth"'),
    "jitter_spread": (lambda at: at["jitter"], 'jitter, such as "10ms"'),
    "loss_burst": (lambda at: at["loss"], 'loss, such as "1%"'),
    "loss_in_burst": (lambda at: at["loss_burst"], 'a loss_burst, such as "4p"'),
    "outage_gap": _OUTAGE,
    "outage_timing": _OUTAGE,
    "transfers": _SIZE,
    "pause": (lambda at: at["size"] and at["transfers"] != 1, "a size and several transfers"),
    "video_segment": _VIDEO,
    "video_buffer": _VIDEO,
}


def refuse_ignored_keys(sweep: Sequence[Point]) -> None:
    settings = sweep[0].settings
    names = flow_names(settings)
    for key, given in settings.items():
        *table, name = key.split(".")
        if name not in _NEEDS or given.is_default or not any(given.values):
            continue
        is_met, need = _NEEDS[name]
        flows = table[1:] or names or [""]
        if not any(is_met(FlowTable(point, flow)) for point in sweep for flow in flows):
            raise sweep[0].refusal(key, f"this would be ignored. Remove it, or set {need}.")


def refuse_conflicts(point: Point, run: Run, watch: RecordingOptions) -> None:
    if run.warm_up_ms >= run.duration_ms:
        raise point.refusal("warm_up", "that would leave nothing of the run. Give a shorter one.")
    for table in flow_tables(point):
        if table["stop"] and table["stop"] <= run.warm_up_ms:
            reason = "that is within the warm-up, so the flow would have no figures."
            raise point.refusal(table.key("stop"), f"{reason} Give a later time.")
    if not run.is_smooth and (run.ce_threshold_us or 1000) < 1000:
        reason = "in slots every packet waits 1 ms, so all would be marked."
        raise point.refusal("ce_threshold", f'{reason} Give more, or set service = "smooth".')
    if not run.is_smooth and 0 < (point["jitter"] or 0) < 1000:
        reason = "slots hold delays to whole milliseconds."
        raise point.refusal("jitter", f'{reason} Give more, or set service = "smooth".')
    if run.has_upward_flows and (run.initial_window or 0) > SYN_WINDOW_PACKETS:
        reason = "a flow that goes up begins within the 64 KB that a SYN-ACK can offer."
        raise point.refusal("initial_window", f'{reason} Give "{SYN_WINDOW_PACKETS}p" at most.')
    if watch.link_log and (run.is_smooth or run.has_upward_flows):
        reason = "an mm-link log holds a downlink served in slots."
        raise point.refusal("link_log", f"{reason} Turn it off, or drop `service` and `direction`.")
    if watch.interval_ms and run.duration_ms * len(run.flows) > MAX_SERIES_ROWS * watch.interval_ms:
        reason = f"that is over {MAX_SERIES_ROWS:,} samples in a run. Give a longer interval."
        raise point.refusal("interval", reason)
