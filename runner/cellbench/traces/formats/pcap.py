"""A capture of a flow that saturates the link, taken at its receiver: pcap or pcapng."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from cellbench.support.errors import BadInput
from cellbench.traces.capture import choice
from cellbench.traces.capture.container import MAGIC_NUMBERS, frames
from cellbench.traces.capture.flows import MTU_BYTES, Flow, Skipped, flows_of
from cellbench.traces.model import Channel, Trace
from cellbench.traces.reading import Reading
from cellbench.traces.series import check_period, from_impulses
from cellbench.traces.source import Source

# The fractions of duplicates that 2 to 10 copies give. Above that, all packets are identical.
_DOUBLED = 0.25, 0.91
_NEGLIGIBLE_SHARE = 0.01
_MOST_DISORDER_MS = 100  # packets that several cores capture are slightly out of order


def matches(source: Source) -> bool:
    return source.head_bytes[:4] in MAGIC_NUMBERS


def read(source: Source, reading: Reading) -> Trace:
    """The IP bytes in each ms, between the two hosts and in the direction that carried most."""
    flows, skipped = flows_of(frames(source))
    if not flows:
        most = max(skipped, key=lambda each: each.frames, default=None)
        raise BadInput(f"the capture holds no IP packets{f': {_said(most)}' if most else ''}.")
    chosen = choice.chosen_flows(flows, reading)
    for flow in chosen:
        _check_lengths_and_times(flow, reading)
    notes = (
        _what_was_taken(chosen, flows),
        *_check_skipped(chosen, skipped, reading),
        *_check_copies(chosen),
        *_warnings(chosen, flows),
    )
    bytes_by_ms = Counter[int]()
    for flow in chosen:
        bytes_by_ms.update(flow.bytes_by_ms)
    if len(bytes_by_ms) < 2:
        raise BadInput("its busiest flow lasts under 1 ms. Capture a long transfer.")
    before_ms = min(bytes_by_ms) - 1
    check_period(max(bytes_by_ms) - before_ms)
    ends_and_sizes = sorted((time_ms - before_ms, size) for time_ms, size in bytes_by_ms.items())
    ends_ms, sizes = np.array(ends_and_sizes, np.int64).T
    rate_bps = from_impulses(ends_ms, sizes * 8000.0)
    return Trace(source.name, Channel(rate_bps), format="pcap", notes=notes)


def _check_lengths_and_times(flow: Flow, reading: Reading) -> None:
    if number := flow.first_without_length:
        raise BadInput(
            f"packet {number} has no length, as with offloading at a sender. "
            "Capture at the receiver, with offloading off: ethtool -K DEVICE gro off lro off"
        )
    if number := flow.first_without_time:
        raise BadInput(
            f"packet {number} is in a simple packet block, which has no timestamp. "
            "Capture with tcpdump or dumpcap, which keep the times."
        )
    if (ticks_per_s := flow.device.interface.ticks_per_s) < 1000:
        raise BadInput(
            f"the timestamps of {flow.device} have a resolution of {1000 / ticks_per_s:g} ms, "
            "and a trace needs 1 ms. Capture with tcpdump or dumpcap."
        )
    back_ms, number = flow.step_back
    if back_ms > _MOST_DISORDER_MS and not reading.sort:
        raise BadInput(
            f"time goes back by {back_ms} ms at packet {number}. If the clock was set, or two "
            "captures of one time were joined, keep one part with editcap -r. If the packets are "
            "only out of order, add @sort."
        )


def _what_was_taken(chosen: list[Flow], flows: list[Flow]) -> str:
    devices = dict.fromkeys(flow.device for flow in chosen)
    has_several = len({flow.device for flow in flows}) > 1
    place = f" on {' and '.join(map(str, devices))}" if has_several else ""
    share = choice.total_bytes(chosen) / choice.total_bytes(flows)
    return (
        f"The packets {choice.hosts_of(chosen)}{place}, {share:.0%} of the bytes, are taken as the "
        "capacity. That holds only if they kept the link full and were captured at the receiver."
    )


def _said(skipped: Skipped) -> str:
    return f"{skipped.frames} of the frames on {skipped.device} {skipped.reason}"


def _check_skipped(chosen: list[Flow], skipped: list[Skipped], reading: Reading) -> Iterator[str]:
    """Refuses if the link's traffic may be in the frames that were not read. Yields warnings."""
    devices = {flow.device for flow in chosen}
    for each in skipped:
        if each.is_broken and each.device in devices:
            if each.frames > _NEGLIGIBLE_SHARE * sum(flow.packets for flow in chosen):
                raise BadInput(f"{_said(each)}, so the rate would be too low. Capture anew.")
            yield f"Warning: {_said(each)}. They are left out."
        elif choice.is_wanted(each.device, reading) and (
            each.total_bytes > choice.total_bytes(chosen)
        ):
            problem = f"{_said(each)}, and they hold more bytes than the packets"
            if not (reading.sender or reading.receiver):
                raise BadInput(
                    f"{problem} {choice.hosts_of(chosen)}. If those packets did fill the link, "
                    f"add @sender={chosen[0].sender}@receiver={chosen[0].receiver}."
                )
            yield f"Warning: {problem} that are taken."


def _check_copies(chosen: list[Flow]) -> Iterator[str]:
    """Refuses packets that are there several times. Yields a warning if only a few are."""
    devices = {flow.device for flow in chosen}
    copies = sum(flow.copies[device] for flow in chosen for device in devices)
    share = copies / sum(flow.packets for flow in chosen)
    if _DOUBLED[0] < share < _DOUBLED[1]:
        raise BadInput(
            f"{share:.0%} of its packets are there twice or more, which would multiply the "
            "rate. That comes from capturing on several interfaces, as with -i any. "
            "Capture on one."
        )
    if _NEGLIGIBLE_SHARE < share <= _DOUBLED[0]:
        yield (
            f"Warning: {share:.0%} of the packets look like copies of others, and are counted. "
            "If the link carried them only once, the rate is too high."
        )


def _warnings(chosen: list[Flow], flows: list[Flow]) -> Iterator[str]:
    if oversized := sum(flow.oversized_packets for flow in chosen):
        yield (
            f"Warning: {oversized} packets are over {MTU_BYTES} bytes. Offloading has "
            "merged them, so the trace is burstier than the link."
        )
    if missed := sum(each.missed_packets for each in {flow.device.interface for flow in chosen}):
        yield f"Warning: the capture says that it missed {missed} packets, so the rate is too low."
    arrivals, taken = {(flow.device, flow.receiver) for flow in chosen}, set(chosen)
    beside = [f for f in flows if (f.device, f.receiver) in arrivals and f not in taken]
    if (share := choice.total_bytes(beside) / choice.total_bytes(chosen)) > _NEGLIGIBLE_SHARE:
        yield (
            f"Warning: other hosts sent the receiver {share:.0%} more. If that crossed the link "
            f"too, count it with @receiver={beside[0].receiver} alone."
        )
