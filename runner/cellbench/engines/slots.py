"""Lays a Run's path out for the link module: a slot for each millisecond of each direction."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cellbench.guest.abi import SLOT
from cellbench.link.direction import PACKET_BYTES, Bursts, Outages
from cellbench.model.run import Run
from cellbench.traces.model import OPPORTUNITY_BPS

LARGEST_ACK_BYTES = 84  # with every TCP option, as the link counts it
PROGRAM_UPLINK_BPS = 1_200_000_000  # a program sends more than ACKs, and in bursts
PPB_PER_PCT = 1e7


def generated_uplink_opportunities(run: Run) -> int:
    """Each millisecond, enough for twice the ACKs of the downlink's busiest one."""
    assert run.down.rate_bps is not None
    packets = float(run.down.rate_bps.values.max()) / OPPORTUNITY_BPS + 1 + len(run.flows)
    least = PROGRAM_UPLINK_BPS // OPPORTUNITY_BPS if run.program else 0
    return max(least, math.ceil(2 * packets * LARGEST_ACK_BYTES / PACKET_BYTES))


def switch_times_ms(outages: Outages, seed: int, duration_ms: int) -> NDArray[np.int64]:
    """When the path goes off, on, off and so on."""
    # Unlike Generator, RandomState draws the same in every version of numpy.
    random, ends_ms = np.random.RandomState(seed), [np.zeros(1, np.int64)]
    means_ms = np.tile([outages.on_ms, outages.off_ms], 256)
    while ends_ms[-1][-1] <= duration_ms:
        lengths_ms = random.exponential(means_ms) if outages.is_random else means_ms
        ends_ms.append(ends_ms[-1][-1] + np.rint(lengths_ms).astype(np.int64).cumsum())
    return np.concatenate(ends_ms[1:])


def _burst_start_pct(loss_pct: NDArray[np.float64], bursts: Bursts) -> NDArray[np.float64]:
    """The bad state's share of packets is start / (start + end), and its length is 1 / end."""
    share = loss_pct / bursts.loss_pct
    return 100 / bursts.mean_packets * share / (1 - share)


def _loss_ppb(run: Run, is_upward: bool, first_ms: int, count: int) -> NDArray[np.float64]:
    direction = run.direction(is_upward)
    loss_pct = direction.loss_pct.each_ms(run.offset_ms + first_ms, count)
    if direction.bursts:
        loss_pct = _burst_start_pct(loss_pct, direction.bursts)
    if direction.outages:
        switches_ms = switch_times_ms(direction.outages, run.seed, run.duration_ms)
        is_off = np.searchsorted(switches_ms, first_ms + np.arange(count), side="right") % 2 == 1
        loss_pct[is_off] = 100
    return np.rint(loss_pct * PPB_PER_PCT)


def _budgets(run: Run, is_upward: bool, first_ms: int, count: int) -> NDArray[np.int64]:
    if run.direction(is_upward).rate_bps is None:
        return np.full(count, generated_uplink_opportunities(run) * PACKET_BYTES)
    if not run.is_smooth:
        return run.budgets(is_upward, first_ms, count)
    # Smooth service spends in the millisecond that follows a slot, and none follows the last.
    budgets = run.budgets(is_upward, first_ms + 1, count)
    budgets[run.duration_ms - first_ms :] = 0
    return budgets


def write_slots(run: Run, has_delay: bool, has_loss: bool, root: Path) -> None:
    with (root / "down.slots").open("wb") as down_file, (root / "up.slots").open("wb") as up_file:
        for first_ms, count in run.chunks():
            down, up = np.zeros(count, SLOT), np.zeros(count, SLOT)
            if has_delay:
                # Rounded so that the round trip, too, is the nearest whole millisecond.
                down_ms = run.down.delay_ms.each_ms(run.offset_ms + first_ms, count)
                rtt_ms = down_ms + run.up.delay_ms.each_ms(run.offset_ms + first_ms, count)
                down["delay_ms"] = np.rint(down_ms)
                up["delay_ms"] = np.rint(rtt_ms) - down["delay_ms"]
            for is_upward, slots, file in ((False, down, down_file), (True, up, up_file)):
                slots["budget_bytes"] = _budgets(run, is_upward, first_ms, count)
                if has_loss:
                    slots["loss_ppb"] = _loss_ppb(run, is_upward, first_ms, count)
                file.write(slots.data)
