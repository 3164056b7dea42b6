"""What must hold for any input. conftest.py makes the draws the same each time."""

from collections import deque
from decimal import Decimal

import numpy as np
import pytest
from building import plain_run
from hypothesis import given, settings
from hypothesis import strategies as st
from test_link_rules import send

from cellbench.experiment.keys import FLOW_KEYS, KEYS
from cellbench.guest.abi import Fate
from cellbench.guest.interface import guest_root
from cellbench.link.bottleneck import Buffer, Queue
from cellbench.measure.packet_log import read_packets
from cellbench.model.flow import Datagrams, Flow
from cellbench.support.errors import BadInput
from cellbench.support.units import format_ms, parse_bps, parse_ms
from cellbench.traces.model import Steps, opportunities, opportunities_before

rates = st.lists(st.tuples(st.integers(1, 50), st.integers(0, 10**9)), min_size=1, max_size=6).map(
    lambda steps: Steps.of(np.cumsum([ms for ms, _ in steps]), [bps for _, bps in steps])
)


@given(st.integers(0, 10**9))
def test_a_quantity_is_the_same_in_every_unit(number):
    assert parse_ms(format_ms(number)) == parse_ms(f"{Decimal(number) / 1000} s") == number
    assert parse_bps(f"{Decimal(number) / 10**6:f}Mbps") == parse_bps(f"{number} bit/s") == number


@given(
    st.sampled_from([*KEYS.values(), *FLOW_KEYS.values()]),
    st.from_regex(r"\A[-+]?\d{0,40}\.?\d{0,3}(e-?\d{1,3})? ?(ms|s|p|%|KB|bdp|Mbit/s|)\Z")
    | st.text()
    | st.floats()
    | st.integers(),
)
@settings(max_examples=1000)
def test_a_key_takes_a_value_or_says_how_to_fix_it(key, value):
    try:
        assert key.parse(value) == key.parse(value)
    except BadInput as error:
        assert any(fix in str(error) for fix in ("Give", "Write", "Choose", "Did you mean"))


@given(rates, st.integers(-500, 500), st.integers(1, 500), st.sampled_from([1, 32]))
def test_no_fraction_of_a_packet_is_lost_wherever_a_trace_is_cut(rate_bps, start_ms, count, parts):
    counted = opportunities(rate_bps, start_ms, count, parts).sum()
    before, after = (
        opportunities_before(rate_bps, at, parts) for at in (start_ms, start_ms + count)
    )
    assert counted == after - before
    assert abs(counted - rate_bps.each_ms(start_ms, count).sum() * parts / 12e6) < 1


def by_the_written_rules(arrivals, budgets, limit_bytes, kind):
    """The departures by the rules of kernel/link/stages/bottleneck.c, as plainly as can be."""
    queue, in_transit, unpaid, departures = deque(), None, 0, []
    for now, budget in enumerate(budgets):
        while budget and (in_transit or queue):
            if not in_transit:
                in_transit = queue.popleft()
                unpaid = in_transit[1]
            budget, unpaid = max(budget - unpaid, 0), max(unpaid - budget, 0)
            if not unpaid:
                departures.append((*in_transit, now))
                in_transit = None
        for arrival in (each for each in arrivals if each[0] == now):
            queue.append(arrival)
            while sum(size for _, size in queue) > limit_bytes:
                queue.popleft() if kind == "drophead" else queue.pop()
    return departures


@given(
    st.lists(st.integers(0, 3), min_size=1, max_size=20),
    st.lists(st.tuples(st.integers(10, 60), st.integers(28, 1500)), min_size=20, max_size=120),
    st.integers(1504, 20_000),
    st.sampled_from(["droptail", "drophead"]),
)
@settings(max_examples=25)
@pytest.mark.guest
def test_the_module_serves_any_arrivals_by_the_rules(counts, schedule, limit_bytes, kind):
    rate_bps = Steps.of(range(1, len(counts) + 1), np.multiply(counts, 12e6))
    flow, schedule = Flow(None, Datagrams(1)), sorted(schedule, key=lambda each: each[0])
    buffer = Buffer(bytes=limit_bytes)
    run = plain_run("fast", flow, rate_bps, 0, buffer, Queue(kind), duration_ms=100)
    with guest_root() as root:
        send(run, schedule, root)
        [packets] = read_packets(root / "down.packets")
    departed = packets[packets["fate"] == Fate.DEPARTED][["arrival_ms", "size", "end_ms"]].tolist()
    budgets = [0, *(1504 * counts[time % len(counts)] for time in range(100))]
    arrivals = [(time, size + 4) for time, size in schedule]
    assert departed == by_the_written_rules(arrivals, budgets, limit_bytes, kind)
