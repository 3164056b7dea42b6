"""Reads the real mm-link's log, and works out what became of each packet.

The log names neither flows nor drops. But we saw the flow of each packet on both sides of the
link, and its queues are first in, first out: an arrival that was overtaken was dropped. When it
was dropped follows from playing the log's arrivals and opportunities through the queue again.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from cellbench.guest.abi import PACKET, Fate, Records
from cellbench.link.bottleneck import Bottleneck
from cellbench.link.sizes import PACKET_BYTES
from cellbench.measure.conservation import failed_check
from cellbench.support.errors import RunFailed

RECORDS_PER_CHUNK = 1 << 14
Record = tuple[int, ...]  # the fields of a PACKET


def base_ms(path: Path) -> int:
    """The log's time at which mm-link began to play the trace."""
    with path.open() as log:
        return next(int(line.split()[-1]) for line in log if line.startswith("# base timestamp"))


def _unexplained_departure(time_ms: int) -> RunFailed:
    return RunFailed(f"mm-link's log has a departure with no arrival that was due at {time_ms} ms")


@dataclass(slots=True)
class _Packet:
    order: int
    arrival_ms: int
    size: int
    flow: int
    departure_ms: int | None = None  # None: it never left

    def record(self, end_ms: int, fate: Fate) -> Record:
        return self.order, self.arrival_ms, end_ms, self.size, self.flow, fate, 0


class _Queue:
    """mm-link's queue and its packet in transit. Each method yields the fates that it decides."""

    def __init__(self, bottleneck: Bottleneck) -> None:
        self._kind, self._buffer = bottleneck.queue.kind, bottleneck.buffer
        self._waiting: deque[_Packet] = deque()
        self._waiting_bytes = self._unpaid_bytes = 0
        self._in_transit: _Packet | None = None
        self.needless_drops = 0

    def _has_room_for(self, packet: _Packet) -> bool:
        if self._buffer.packets:
            return len(self._waiting) < self._buffer.packets
        return not self._buffer.bytes or self._waiting_bytes + packet.size <= self._buffer.bytes

    def _take(self) -> _Packet:
        self._waiting_bytes -= self._waiting[0].size
        return self._waiting.popleft()

    def arrive(self, packet: _Packet) -> Iterator[Record]:
        has_room = self._has_room_for(packet)
        if self._kind == "drophead":
            if not has_room:
                yield self._take().record(packet.arrival_ms, Fate.DROPPED)
        elif packet.departure_ms is None and not (has_room and self._kind == "codel"):
            self.needless_drops += has_room and self._kind == "droptail"
            yield packet.record(packet.arrival_ms, Fate.DROPPED)
            return
        self._waiting.append(packet)
        self._waiting_bytes += packet.size

    def serve(self, now_ms: int) -> Iterator[Record]:
        """Spends one opportunity."""
        budget_bytes = PACKET_BYTES
        while budget_bytes and (self._in_transit or self._waiting):
            if not self._in_transit:
                self._in_transit = self._take()
                self._unpaid_bytes = self._in_transit.size
                # CoDel drops what is behind the packet that it takes.
                while self._kind == "codel" and self._waiting and not self._waiting[0].departure_ms:
                    yield self._take().record(now_ms, Fate.DROPPED)
            paid_bytes = min(budget_bytes, self._unpaid_bytes)
            budget_bytes -= paid_bytes
            self._unpaid_bytes -= paid_bytes
            if not self._unpaid_bytes:
                yield self._in_transit.record(now_ms, Fate.DEPARTED)
                self._in_transit = None

    def drain(self, now_ms: int) -> Iterator[Record]:
        for packet in filter(None, (self._in_transit, *self._waiting)):
            yield packet.record(now_ms, Fate.QUEUED)


class MahimahiLog:
    """One direction's log, in a window that begins as the lead-in ends.

    Its counts are complete once `packets` has been read to its end.
    """

    def __init__(self, path: Path, lead_in_ms: int, duration_ms: int) -> None:
        self._path, self._duration_ms = path, duration_ms
        self._start_ms = base_ms(path) + lead_in_ms
        self.opportunities = 0  # in the window
        self.arrivals = self.departures = 0  # in the whole log

    def _events(self) -> Iterator[tuple[int, str, int, int]]:
        """Yields each line's time, kind, size and delay. Only a departure has a delay."""
        with self._path.open() as log:
            for line in log:
                if not line.startswith("#"):
                    time, kind, size, *delay = line.split()
                    yield int(time) - self._start_ms, kind, int(size), int(delay[0]) if delay else 0

    def _arrivals(
        self, arriving_flows: Iterator[int], departing_flows: Iterator[int]
    ) -> Iterator[_Packet]:
        """Yields the packets in order of arrival, each as soon as it has left or been overtaken."""
        waiting: deque[_Packet] = deque()
        for time_ms, kind, size, delay_ms in self._events():
            if kind == "+":
                waiting.append(_Packet(self.arrivals, time_ms, size, next(arriving_flows, 0)))
                self.arrivals += 1
            elif kind == "-":
                wanted, overtaken = (time_ms - delay_ms, size, next(departing_flows, 0)), []
                while (
                    waiting and (waiting[0].arrival_ms, waiting[0].size, waiting[0].flow) != wanted
                ):
                    overtaken.append(waiting.popleft())
                if not waiting:
                    raise _unexplained_departure(time_ms)
                self.departures += 1
                waiting[0].departure_ms = time_ms
                yield from overtaken
                yield waiting.popleft()
        yield from waiting

    def _replay(
        self, queue: _Queue, arrivals: Iterator[_Packet], sizes_sent: Iterator[int]
    ) -> Iterator[Record]:
        due: deque[tuple[int, int, int]] = deque()  # departures that the log has yet to confirm
        were_sent = True
        for time_ms, kind, size, delay_ms in self._events():
            if kind == "+":
                packet = next(arrivals)
                were_sent &= size == next(sizes_sent, None)
                if time_ms <= self._duration_ms:
                    yield from queue.arrive(packet)
                else:
                    yield packet.record(time_ms, Fate.DELAYED)
            elif not 0 < time_ms <= self._duration_ms:
                continue
            elif kind == "#":
                self.opportunities += 1
                for record in queue.serve(time_ms):
                    _, arrival_ms, _, served_size, _, fate, _ = record
                    if fate == Fate.DEPARTED:
                        due.append((arrival_ms, time_ms, served_size))
                    yield record
            elif not due or due.popleft() != (time_ms - delay_ms, time_ms, size):
                raise _unexplained_departure(time_ms)
        if not were_sent or next(sizes_sent, None):
            raise failed_check("mm-link logged other arrivals than were sent to it")
        if missing := queue.needless_drops:
            raise failed_check(f"{missing} packets never left mm-link, though its queue had room")
        if due:
            raise failed_check("mm-link logged fewer departures than its rules give")
        yield from queue.drain(self._duration_ms)

    def packets(
        self,
        bottleneck: Bottleneck,
        sizes_sent: Iterable[int],
        arriving_flows: Iterable[int],
        departing_flows: Iterable[int],
    ) -> Iterator[Records]:
        """Yields each arrival with its fate, in chunks, and in the order of those fates."""
        arrivals = self._arrivals(iter(arriving_flows), iter(departing_flows))
        records = self._replay(_Queue(bottleneck), arrivals, iter(sizes_sent))
        while chunk := list(islice(records, RECORDS_PER_CHUNK)):
            yield np.array(chunk, PACKET)
