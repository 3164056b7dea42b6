"""Writes a log in the form of mm-link's, from either engine's packets."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np

from cellbench.guest.abi import PACKET, Fate, Records
from cellbench.link.sizes import PACKET_BYTES
from cellbench.measure.packet_log import PACKETS_PER_CHUNK
from cellbench.model.run import Run
from cellbench.support.scratch import temporary_folder

# Within a millisecond, the lines come in this order.
OPPORTUNITY, DEPARTURE, ARRIVAL, LATER_DROP = range(4)
ROWS_AT_ONCE = 1 << 12  # as Python objects
Event = tuple[int, int, str]  # its time, its place in that millisecond, and its lines


def _drop(now_ms: int, size: int) -> str:
    """Mahimahi's line for a drop, as a comment: mm-throughput-graph aborts on a bare one."""
    return f"#{now_ms} d 1 {size}\n"


def _rows(chunks: Iterable[Records]) -> Iterator[tuple[int, ...]]:
    """Yields each packet's time of arrival, time of its fate, size and fate."""
    for chunk in chunks:
        wanted = chunk[["arrival_ms", "end_ms", "size", "fate"]]
        for first in range(0, len(wanted), ROWS_AT_ONCE):
            yield from wanted[first : first + ROWS_AT_ONCE].tolist()


def _in_order_of_arrival(chunks: Iterable[Records], scratch: Path) -> Iterator[Records]:
    """Sorts the packets that reached the link. It deals them into files that each fit in memory."""
    with temporary_folder(scratch) as folder:
        for chunk in chunks:
            arrived = chunk[np.isin(chunk["fate"], (Fate.DEPARTED, Fate.DROPPED, Fate.QUEUED))]
            parts = arrived["order"] // PACKETS_PER_CHUNK
            for part in np.unique(parts):
                with (folder / f"{part:010}").open("ab") as file:
                    file.write(arrived[parts == part].tobytes())
        for path in sorted(folder.iterdir()):
            packets = np.fromfile(path, PACKET)
            yield packets[packets["order"].argsort()]


def _opportunities(run: Run) -> Iterator[Event]:
    for first_ms, budgets in run.all_budgets():
        offering = np.flatnonzero(budgets)
        times_ms, counts = first_ms + offering, budgets[offering] // PACKET_BYTES
        for now, count in zip(times_ms.tolist(), counts.tolist(), strict=True):
            yield now, OPPORTUNITY, f"{now} # {PACKET_BYTES}\n" * count


def _arrivals(chunks: Iterable[Records]) -> Iterator[Event]:
    """Yields each arrival, with its drop if that came at once."""
    for now, end_ms, size, fate in _rows(chunks):
        drop = _drop(now, size) if end_ms == now and fate == Fate.DROPPED else ""
        yield now, ARRIVAL, f"{now} + {size}\n{drop}"


def _endings(chunks: Iterable[Records]) -> Iterator[Event]:
    """Yields the departures, and the drops of packets that had waited."""
    ended = (chunk[np.isin(chunk["fate"], (Fate.DEPARTED, Fate.DROPPED))] for chunk in chunks)
    for now, packets in groupby(_rows(ended), itemgetter(1)):
        departures, drops = [], []
        for since, _, size, fate in packets:
            if fate == Fate.DEPARTED:
                departures.append(f"{now} - {size} {now - since}\n")
            elif since < now:
                drops.append(_drop(now, size))
        yield now, DEPARTURE, "".join(departures)
        if drops:
            yield now, LATER_DROP, "".join(drops)


def write_link_log(
    run: Run, packets: Callable[[], Iterable[Records]], scratch: Path, path: Path
) -> None:
    """Writes the downlink over the run's window, with the queue's drops.

    Each call of `packets` gives them all, in the order of their fates.
    """
    arrivals = _arrivals(_in_order_of_arrival(packets(), scratch))
    events = heapq.merge(_opportunities(run), arrivals, _endings(packets()))
    with path.open("w") as log:
        log.write(f"# mahimahi mm-link (Downlink) [cellbench, {run.engine} engine] > {path.name}\n")
        log.write("# init timestamp: 0\n# base timestamp: 0\n")
        # Mahimahi's scripts take the duration from the first and last events, so two empty
        # opportunities mark the window's ends.
        log.write("0 # 0\n")
        log.writelines(lines for _, _, lines in events)
        log.write(f"{run.duration_ms} # 0\n")
