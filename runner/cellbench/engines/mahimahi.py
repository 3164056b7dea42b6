"""The mahimahi engine: the real mm-delay, mm-loss and mm-link, nested inside the guest.

mm-link plays the run's window between a silent lead-in, which covers the shells' start, and a
burst that empties the queue, which tells a dropped packet from one still waiting.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cellbench.engines import mahimahi_root
from cellbench.engines.job import Stages, common_job, path_line
from cellbench.engines.link_log import base_ms, read_link_log
from cellbench.engines.slots import generated_uplink_opportunities
from cellbench.guest.abi import PACKET, Fate, Records, read_packets
from cellbench.link.direction import LINUX_QUEUES, PACKET_BYTES, Buffer, Direction
from cellbench.measure.conservation import Counters, require_equal
from cellbench.model.run import RecordingOptions, Run
from cellbench.support.errors import RunFailed

LEAD_IN_MS = 1000
SETTLE_MS = 5  # for a packet to cross the shells, each of which may wake a millisecond late
# mm-link reads a whole trace into the guest's memory, and logs each opportunity.
MAX_OPPORTUNITIES = 5_000_000
NO_LIMIT_BYTES = 2_000_000_000
QUEUE_ARGUMENTS = {"codel": "target={},interval={}", "pie": "qdelay_ref={},max_burst={}"}


class Mahimahi:
    def refusal(self, run: Run) -> str | None:
        if run.down.queue.kind in LINUX_QUEUES:
            return f"mm-link has no queue {run.down.queue.kind}, which is Linux's"
        if run.ecn:
            return "mm-link cannot mark ECN (ecn, ce_threshold)"
        if run.is_smooth:
            return "mm-link serves only in slots, not smoothly (service)"
        if run.has_upward_flows:
            return "only its downlink is measured, so no flow can go up (direction)"
        if "drophead" in (way.queue.kind for way in (run.down, run.up) if way.buffer.bytes):
            return (
                "mm-link aborts when drophead must drop two packets for one, as it may with a "
                'buffer in bytes rather than in packets like "100p"'
            )
        if run.capacity_bytes > MAX_OPPORTUNITIES * PACKET_BYTES:
            return f"it replays at most {MAX_OPPORTUNITIES:,} packets of capacity in a run"
        return None

    def stages(self, run: Run) -> Stages:
        """Our module does only what the stock shells cannot."""
        down, up = run.down, run.up
        own_loss = not down.loss_pct.is_constant or bool(up.loss_pct.values.any())
        own_loss |= bool(down.bursts or down.outages)
        # mm-loss does not tell when it drops, so a warm-up's drops could not be left out.
        own_loss |= bool(run.warm_up_ms and down.loss_pct.values.any())
        delays_ms = np.concatenate([down.delay_ms.values, up.delay_ms.values])
        own_delay = bool((delays_ms != np.rint(delays_ms[0])).any())
        own_delay |= bool(down.jitter) or any(flow.own_rtt_ms for flow in run.flows)
        # Loss comes after delay, so our loss cannot stand outside mm-delay.
        return Stages(link=False, delay=own_delay or own_loss, loss=own_loss)

    def set_up(self) -> None:
        mahimahi_root.mahimahi_programs()

    def _shell_settings(self, run: Run) -> tuple[int, float]:
        ours = self.stages(run)
        delay_ms = 0 if ours.delay else int(run.down.delay_ms.values[0])
        return delay_ms, 0 if ours.loss else float(run.down.loss_pct.values[0]) / 100

    def prepare(self, run: Run, watch: RecordingOptions, root: Path) -> list[str]:
        delay_ms, loss = self._shell_settings(run)
        burst_ms = run.duration_ms + delay_ms + SETTLE_MS
        mahimahi_root.lay_out(root)
        _write_traces(run, burst_ms, root)
        for log in ("down.log", "up.log"):
            (root / log).touch()
            (root / log).chmod(0o666)
        shells = [f"/usr/bin/mm-delay {delay_ms}", f"/usr/bin/mm-loss downlink {loss:.12f}"]
        shells += ["/usr/bin/mm-link /up.trace /down.trace --downlink-log=/down.log"]
        shells += ["--uplink-log=/up.log"] if run.up.rate_bps else []
        shells += _queue("down", run.down) + _queue("up", run.up)
        return [
            *common_job(run, watch, self.stages(run), root),
            f"shells {' '.join(shells)} -- /init hold",
            path_line("tap", duration_ms=burst_ms, logs_packets=True),
            f"lead_in_ms {LEAD_IN_MS}",
            f"drain_ms {delay_ms + 2 * SETTLE_MS}",
        ]

    def packets(self, run: Run, books: Counters, root: Path) -> Iterator[Records]:
        tapped = _all_packets(root / "tap.packets")
        flows = tapped["flow"].tolist(), (root / "received.flows").read_bytes()
        at_link, opportunities_ms = read_link_log(root / "down.log", LEAD_IN_MS, *flows)
        offered = sum(0 < time_ms <= run.duration_ms for time_ms in opportunities_ms)
        require_equal(
            "bytes offered by mm-link", offered * PACKET_BYTES, "the trace's", run.capacity_bytes
        )
        _check_shells(books, at_link, is_lossy=self._shell_settings(run)[1] > 0)
        if run.down.queue.kind == "droptail":
            _check_drops(at_link, run.down.buffer)
        if run.up.rate_bps and abs(base_ms(root / "up.log") - base_ms(root / "down.log")) > 1:
            raise RunFailed("mm-link began its two traces at different times")

        if not np.array_equal(tapped["size"], at_link["size"]):
            raise RunFailed("books: mm-link logged other arrivals than were sent to it")
        _date_head_drops(at_link, run)
        waited = (at_link["fate"] == Fate.DEPARTED) & (at_link["end_ms"] > run.duration_ms)
        at_link["fate"][waited], at_link["end_ms"][waited] = Fate.QUEUED, run.duration_ms
        at_link["fate"][at_link["arrival_ms"] > run.duration_ms] = Fate.DELAYED
        yield at_link

        sent = _all_packets(root / "down.packets")
        yield sent[sent["fate"] != Fate.DEPARTED]
        for flow in range(len(run.flows)):
            passed_on = np.count_nonzero((sent["fate"] == Fate.DEPARTED) & (sent["flow"] == flow))
            lost = np.zeros(passed_on - np.count_nonzero(tapped["flow"] == flow), PACKET)
            lost["flow"], lost["fate"] = flow, Fate.LOST
            yield lost


def _all_packets(path: Path) -> Records:
    return np.concatenate([np.empty(0, PACKET), *read_packets(path)])


def _against_limit(packets: Records, buffer: Buffer) -> tuple[NDArray[np.int64], float]:
    """What each packet counts toward the buffer's limit, and that limit."""
    weights = np.ones(len(packets), int) if buffer.packets else packets["size"].astype(int)
    return weights, buffer.packets or buffer.bytes or math.inf


def _date_head_drops(at_link: Records, run: Run) -> None:
    """The log has no drops, so one from the head is dated by the departure before it.

    Those made after the window, while the queue was emptied, are undone.
    """
    if run.down.queue.kind not in ("drophead", "codel"):
        return
    is_dropped = at_link["fate"] == Fate.DROPPED
    before_ms = np.maximum.accumulate(np.where(is_dropped, 0, at_link["end_ms"]))
    dated_ms = np.maximum(np.minimum(before_ms, run.duration_ms), at_link["arrival_ms"])
    at_link["end_ms"][is_dropped] = dated_ms[is_dropped]
    in_window = at_link[: np.searchsorted(at_link["arrival_ms"], run.duration_ms, side="right")]
    has_left = (in_window["fate"] == Fate.DEPARTED) & (in_window["end_ms"] <= run.duration_ms)
    rest = in_window[np.flatnonzero(has_left).max(initial=-1) + 1 :]
    weights, limit = _against_limit(rest, run.down.buffer)
    fits = weights[::-1].cumsum()[::-1] <= limit
    if run.down.queue.kind == "drophead":
        was_queued = fits & (rest["fate"] == Fate.DROPPED)
    else:  # unless the limit may have turned it away
        was_queued = fits.all() & (rest["fate"] == Fate.DROPPED)
    rest["fate"][was_queued], rest["end_ms"][was_queued] = Fate.QUEUED, run.duration_ms


def _queue(name: str, direction: Direction) -> list[str]:
    buffer, queue = direction.buffer, direction.queue
    if queue.kind == "droptail" and not buffer.size_bytes:
        return []
    limit = (
        f"packets={buffer.packets}" if buffer.packets else f"bytes={buffer.bytes or NO_LIMIT_BYTES}"
    )
    more = QUEUE_ARGUMENTS.get(queue.kind, "").format(queue.target_ms, queue.interval_ms)
    return [f"--{name}link-queue={queue.kind}", f"--{name}link-queue-args={limit},{more}"]


def _write_traces(run: Run, burst_ms: int, root: Path) -> None:
    def unrolled(is_upward: bool, burst_packets: int) -> str:
        counts = run.budgets(is_upward, 0, run.duration_ms + 1) // PACKET_BYTES
        times_ms = LEAD_IN_MS + np.repeat(np.arange(len(counts)), counts)
        lines = "".join(f"{time_ms}\n" for time_ms in times_ms.tolist())
        return lines + f"{LEAD_IN_MS + burst_ms}\n" * burst_packets

    most_queued_bytes = min(run.down.buffer.size_bytes or math.inf, 3 * run.capacity_bytes + 10**6)
    down = unrolled(False, int(most_queued_bytes) // PACKET_BYTES + 2)
    up = unrolled(True, 1) if run.up.rate_bps else "1\n" * generated_uplink_opportunities(run)
    for name, text in (("down.trace", down), ("up.trace", up)):
        (root / name).write_text(text)
        (root / name).chmod(0o644)


def _check_shells(books: Counters, at_link: Records, is_lossy: bool) -> None:
    """Follows the downlink's packets from device to device."""
    into_loss = books.counters["mm-delay"]["ingress.rx_packets"]
    out_of_loss = books.counters["mm-loss"]["ingress.rx_packets"]
    require_equal("packets into mm-delay", books.paths["down"]["left"], "out of it", into_loss)
    if not is_lossy:
        require_equal("packets into mm-loss", into_loss, "out of it", out_of_loss)
    require_equal("packets out of mm-loss", out_of_loss, "arrivals at mm-link", len(at_link))
    departed = np.count_nonzero(at_link["fate"] == Fate.DEPARTED)
    received = books.counters["mm-link"]["ingress.rx_packets"]
    require_equal("departures from mm-link", int(departed), "packets received", received)


def _check_drops(at_link: Records, buffer: Buffer) -> None:
    """A packet that never left must have met a full queue."""
    kept = at_link["fate"] == Fate.DEPARTED
    weights, limit = _against_limit(at_link, buffer)
    taken_in = np.cumsum(weights * kept)
    sent_on = np.cumsum([0, *weights[kept]])
    gone = sent_on[np.searchsorted(at_link["end_ms"][kept], at_link["arrival_ms"], side="right")]
    had_room = taken_in - gone + weights <= limit
    if missing := np.count_nonzero(had_room & ~kept):
        raise RunFailed(f"books: {missing} packets never left mm-link, though its queue had room")
