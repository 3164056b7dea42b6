"""mm-link's log: reading the real one, and writing one from either engine's packets."""

from collections import deque
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from cellbench.guest.abi import PACKET, Fate, Records
from cellbench.link.sizes import PACKET_BYTES
from cellbench.model.run import Run
from cellbench.support.errors import RunFailed


def base_ms(path: Path) -> int:
    """The log's time at which mm-link began to play the trace."""
    with path.open() as log:
        return next(int(line.split()[-1]) for line in log if line.startswith("# base timestamp"))


def read_link_log(
    path: Path, lead_in_ms: int, arriving_flows: Iterable[int], departing_flows: Iterable[int]
) -> tuple[Records, list[int]]:
    """Returns each arrival with its fate, and each opportunity's time. Time 0 ends the lead-in.

    The log names neither flows nor drops. But we saw the flow of each packet on both sides of the
    link, and its queues are first in, first out: an arrival that was overtaken was dropped.
    """
    packets: list[list[int]] = []
    waiting: deque[list[int]] = deque()
    opportunities_ms, start_ms = [], base_ms(path) + lead_in_ms
    arriving, departing = iter(arriving_flows), iter(departing_flows)
    with path.open() as log:
        for line in log:
            if line.startswith("#"):
                continue
            time, event, size, *delay = line.split()
            time_ms = int(time) - start_ms
            if event == "#":
                opportunities_ms.append(time_ms)
            elif event == "+":
                flow = next(arriving, 0)
                packets.append([len(packets), time_ms, time_ms, int(size), flow, Fate.DROPPED, 0])
                waiting.append(packets[-1])
            else:
                wanted = (time_ms - int(delay[0]), int(size), next(departing, 0))
                while waiting and (waiting[0][1], waiting[0][3], waiting[0][4]) != wanted:
                    waiting.popleft()
                if not waiting:
                    raise RunFailed(f"mm-link's log has a departure with no arrival: {line!r}")
                packet = waiting.popleft()
                packet[2], packet[5] = time_ms, Fate.DEPARTED
    return np.array([tuple(packet) for packet in packets], PACKET), opportunities_ms


def write_link_log(run: Run, chunks: Iterable[Records], path: Path) -> None:
    """Writes the downlink over the run's window, as Mahimahi 0.98 would log it."""
    packets = np.concatenate([np.empty(0, PACKET), *chunks])
    arrived = packets[np.isin(packets["fate"], (Fate.DEPARTED, Fate.DROPPED, Fate.QUEUED))]
    arrived = arrived[np.argsort(arrived["order"])]
    departed = packets[packets["fate"] == Fate.DEPARTED]
    times_ms = np.arange(run.duration_ms + 2)
    arrival_at = np.searchsorted(arrived["arrival_ms"], times_ms).tolist()
    departure_at = np.searchsorted(departed["end_ms"], times_ms).tolist()
    with path.open("w") as log:
        log.write(f"# mahimahi mm-link (Downlink) [cellbench, {run.engine} engine] > {path.name}\n")
        log.write("# init timestamp: 0\n# base timestamp: 0\n")
        # Mahimahi's scripts take the duration from the first and last events, so two empty
        # opportunities mark the window's ends.
        log.write("0 # 0\n")
        for first_ms, budgets in run.all_budgets():
            for now, count in enumerate((budgets // PACKET_BYTES).tolist(), first_ms):
                log.write(f"{now} # {PACKET_BYTES}\n" * count)
                for _, since, _, size, *_ in departed[slice(*departure_at[now : now + 2])].tolist():
                    log.write(f"{now} - {size} {now - since}\n")
                for size in arrived["size"][slice(*arrival_at[now : now + 2])].tolist():
                    log.write(f"{now} + {size}\n")
        log.write(f"{run.duration_ms} # 0\n")
