"""The mahimahi engine: the real mm-delay, mm-loss and mm-link, nested inside the guest.

mm-link plays the run's window between a silent lead-in, which covers the shells' start, and a
burst that empties the queue, which tells a dropped packet from one still waiting.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cellbench.engines import mahimahi_root
from cellbench.engines.interface import Engine
from cellbench.engines.job import generated_uplink_opportunities, job_of, path_job, replay_of
from cellbench.engines.mahimahi_log import MahimahiLog, base_ms
from cellbench.engines.mahimahi_programs import installed_checksum, mahimahi_programs
from cellbench.engines.mahimahi_support import has_uplink_trace, refusals
from cellbench.guest.abi import PACKET, Fate, Records
from cellbench.guest.job import TAP, Job, PathJob, Shells
from cellbench.link.bottleneck import Bottleneck
from cellbench.link.delay import Delay
from cellbench.link.loss import Loss
from cellbench.link.sizes import PACKET_BYTES
from cellbench.measure.conservation import require_equal
from cellbench.measure.counters import Counters
from cellbench.measure.packet_log import PACKETS_PER_CHUNK, read_packets
from cellbench.model.run import LINUX_INITIAL_WINDOW, RecordingOptions, Run
from cellbench.support.errors import RunFailed

LEAD_IN_MS = 1000
SETTLE_MS = 5  # for a packet to cross the shells, each of which may wake a millisecond late
NO_LIMIT_BYTES = 2_000_000_000
QUEUE_ARGUMENTS = {"codel": "target={},interval={}", "pie": "qdelay_ref={},max_burst={}"}


def _left_to_shells(run: Run) -> tuple[type, ...]:
    """The stages that mm-delay and mm-loss can stand for. Our module, before them, does the rest.

    A packet meets our stages first, so a shell can take a stage only if shells take all behind it.
    """
    down, up = run.down, run.up
    has_others = any(
        not isinstance(stage, Delay | Loss | Bottleneck) for stage in (*down.stages, *up.stages)
    )
    is_plain_loss = down.loss == Loss(down.loss.loss_pct) and down.loss.loss_pct.is_constant
    # mm-loss does not tell when it drops, so a warm-up's drops could not be left out.
    needs_times = run.warm_up_ms and down.loss.loss_pct.values.any()
    if has_others or not is_plain_loss or needs_times or up.loss.loss_pct.values.any():
        return ()
    delays_ms = np.concatenate([down.delay.delay_ms.values, up.delay.delay_ms.values])
    is_one_delay = (delays_ms == np.rint(delays_ms[0])).all()
    is_plain_delay = down.delay == Delay(down.delay.delay_ms, reorders=down.delay.reorders)
    if not is_one_delay or not is_plain_delay or any(flow.own_rtt_ms for flow in run.flows):
        return (Loss,)
    return (Delay, Loss)


def _shell_settings(run: Run) -> tuple[int, float]:
    """The arguments of mm-delay and of mm-loss."""
    theirs = _left_to_shells(run)
    delay_ms = int(run.down.delay.delay_ms.values[0]) if Delay in theirs else 0
    return delay_ms, float(run.down.loss.loss_pct.values[0]) / 100 if Loss in theirs else 0


def _our_path(run: Run, is_upward: bool, options: RecordingOptions) -> PathJob:
    theirs = _left_to_shells(run)
    ours = [stage for stage in run.direction(is_upward).stages if not isinstance(stage, theirs)]
    return path_job(run, is_upward, options, ours, has_bottleneck=False)


class Mahimahi(Engine):
    @property
    def id(self) -> str:
        return installed_checksum()

    def notes(self) -> list[str]:
        installed = (
            f"The mahimahi engine uses the Mahimahi that is installed on this machine (checksum "
            f"{self.id}). cellbench is tested with Debian's build of version 0.98."
        )
        return [installed] if self.id else []

    def refusal(self, run: Run) -> str | None:
        return next(refusals(run), None)

    def adds_stages(self, run: Run) -> bool:
        return Delay not in _left_to_shells(run)

    def set_up(self) -> None:
        mahimahi_programs()

    def prepare(self, run: Run, options: RecordingOptions, root: Path) -> Job:
        delay_ms, loss = _shell_settings(run)
        burst_ms = run.duration_ms + delay_ms + SETTLE_MS
        mahimahi_root.lay_out(root)
        _write_traces(run, burst_ms, root)
        for log in ("down.log", "up.log"):
            (root / log).touch()
            (root / log).chmod(0o666)
        command = ["/usr/bin/mm-delay", str(delay_ms)]
        command += ["/usr/bin/mm-loss", "downlink", f"{loss:.12f}"]
        command += ["/usr/bin/mm-link", "/up.trace", "/down.trace", "--downlink-log=/down.log"]
        command += ["--uplink-log=/up.log"] if has_uplink_trace(run) else []
        command += _queue("down", run.down.bottleneck) + _queue("up", run.up.bottleneck)
        tap = PathJob("tap", (TAP,), measured=0, duration_ms=burst_ms, logs_packets=True)
        paths = _our_path(run, False, options), _our_path(run, True, options), tap
        shells = Shells(tuple(command), LEAD_IN_MS, drain_ms=delay_ms + 2 * SETTLE_MS)
        return replace(job_of(run, options, paths), shells=shells)

    def packets(self, run: Run, counters: Counters, root: Path) -> Iterator[Records]:
        tap, log = root / "tap.packets", MahimahiLog(root / "down.log", LEAD_IN_MS, run.duration_ms)
        departing_flows = (root / "received.flows").read_bytes()
        sent_to_link = _each(tap, "size"), _each(tap, "flow")
        yield from log.packets(run.down.bottleneck, *sent_to_link, departing_flows)
        offered_bytes = log.opportunities * PACKET_BYTES
        require_equal("bytes offered by mm-link", offered_bytes, "the trace's", run.capacity_bytes)
        _check_shells(counters, log, is_lossy=_shell_settings(run)[1] > 0)
        if has_uplink_trace(run) and abs(base_ms(root / "up.log") - base_ms(root / "down.log")) > 1:
            raise RunFailed("mm-link began its two traces at different times")
        yield from _before_the_link(len(run.flows), root)


def _each(packet_log: Path, field: str) -> Iterator[int]:
    for chunk in read_packets(packet_log):
        yield from chunk[field].tolist()


def _before_the_link(flow_count: int, root: Path) -> Iterator[Records]:
    """Yields the packets that our stages did not pass on, and then those that mm-loss dropped."""
    lost_counts = np.zeros(flow_count, np.int64)
    for sent in read_packets(root / "down.packets"):
        is_passed_on = sent["fate"] == Fate.DEPARTED
        lost_counts += np.bincount(sent["flow"][is_passed_on], minlength=flow_count)
        yield sent[~is_passed_on]
    for tapped in read_packets(root / "tap.packets"):
        lost_counts -= np.bincount(tapped["flow"], minlength=flow_count)
    for flow, count in enumerate(lost_counts.tolist()):
        for first in range(0, count, PACKETS_PER_CHUNK):
            lost = np.zeros(min(count - first, PACKETS_PER_CHUNK), PACKET)
            lost["flow"], lost["fate"] = flow, Fate.LOST
            yield lost


def _queue(name: str, bottleneck: Bottleneck) -> list[str]:
    buffer, queue = bottleneck.buffer, bottleneck.queue
    if queue.kind == "droptail" and not buffer.size_bytes:
        return []
    limit = (
        f"packets={buffer.packets}" if buffer.packets else f"bytes={buffer.bytes or NO_LIMIT_BYTES}"
    )
    more = QUEUE_ARGUMENTS.get(queue.kind, "").format(queue.target_ms, queue.interval_ms)
    return [f"--{name}link-queue={queue.kind}", f"--{name}link-queue-args={limit},{more}"]


def _most_queued_packets(run: Run) -> int:
    """What the final burst must carry. TCP's share is bounded by what the link has delivered."""
    first_windows = len(run.flows) * (run.initial_window or LINUX_INITIAL_WINDOW)
    sent_bytes = 3 * run.capacity_bytes + max(10**6, 2 * first_windows * PACKET_BYTES)
    sent_bytes += run.udp_bps * run.duration_ms // 7000  # with room for the link's 4 bytes
    return min(run.down.bottleneck.most_queued_bytes, sent_bytes) // PACKET_BYTES


def _write_traces(run: Run, burst_ms: int, root: Path) -> None:
    def unrolled(is_upward: bool, burst_packets: int) -> Iterator[str]:
        bottleneck, replay = run.direction(is_upward).bottleneck, replay_of(run, is_upward)
        for first_ms, count in run.chunks():
            budgets = bottleneck.series(replay, first_ms, count)
            times_ms = np.repeat(first_ms + np.arange(count), budgets // PACKET_BYTES)
            yield "".join(f"{LEAD_IN_MS + time_ms}\n" for time_ms in times_ms.tolist())
        yield f"{LEAD_IN_MS + burst_ms}\n" * burst_packets

    down = unrolled(False, _most_queued_packets(run) + 2)
    up = (
        unrolled(True, 1)
        if has_uplink_trace(run)
        else ["1\n" * generated_uplink_opportunities(run)]
    )
    for name, lines in (("down.trace", down), ("up.trace", up)):
        with (root / name).open("w") as trace:
            trace.writelines(lines)
        (root / name).chmod(0o644)


def _check_shells(counters: Counters, log: MahimahiLog, is_lossy: bool) -> None:
    """Follows the downlink's packets from device to device."""
    into_loss = counters.namespaces["mm-delay"]["ingress.rx_packets"]
    out_of_loss = counters.namespaces["mm-loss"]["ingress.rx_packets"]
    require_equal(
        "packets into mm-delay", counters.paths["down"].whole.left, "out of it", into_loss
    )
    if not is_lossy:
        require_equal("packets into mm-loss", into_loss, "out of it", out_of_loss)
    require_equal("packets out of mm-loss", out_of_loss, "arrivals at mm-link", log.arrivals)
    received = counters.namespaces["mm-link"]["ingress.rx_packets"]
    require_equal("departures from mm-link", log.departures, "packets received", received)
