"""The drops in a link log: all of the queue's, at their times, on both engines."""

import subprocess
from collections import Counter
from itertools import pairwise

import pytest

from cellbench.engines.mahimahi_programs import mahimahi_programs
from cellbench.link.bottleneck import LINUX_QUEUES, MAHIMAHI_QUEUES

# A packet every 2 ms, from 21 ms on.
FLOOD = 'flow.flood.udp = "6Mbit/s"'
ON_EACH_ENGINE = [(engine, queue) for engine in ("fast", "mahimahi") for queue in MAHIMAHI_QUEUES]


def log_of(results, row):
    return results.run_folder(row.run) / "mm-link.log"


def events(results, row):
    lines = log_of(results, row).read_text().splitlines()
    words = [line.removeprefix("#").split() for line in lines if not line.startswith("# ")]
    return [(int(time), kind, *map(int, rest)) for time, kind, *rest in words]


def drop_times_ms(results, row):
    return [time for time, kind, *_ in events(results, row) if kind == "d"]


@pytest.mark.parametrize(
    ("engine", "queue"), [*ON_EACH_ENGINE, *(("fast", queue) for queue in LINUX_QUEUES)]
)
def test_the_logs_drops_are_the_queue_drops(run, engine, queue):
    """Random loss and the policer come before the link, and are in no line."""
    toml = 'flow.web = {}\nflow.noise.udp = "3Mbit/s"'
    keys = {"traces": "4Mbit/s:700ms 0Mbit/s:300ms", "buffer": "20p", "algorithms": "cubic"}
    keys |= {"loss": "2%", "policer": "4Mbit/s", "policer_burst": "15KB", "duration": "3s"}
    results = run(toml, engine=engine, queue=queue, link_log=True, interval="1ms", **keys)
    runs, row = results.runs, next(results.runs.itertuples())
    logged = events(results, row)
    assert [time for time, *_ in logged] == sorted(time for time, *_ in logged)
    drops = [rest for _, kind, *rest in logged if kind == "d"]
    assert sum(packets for packets, _ in drops) == runs["queue_drops"].sum() > 50
    assert runs["drops"].sum() > runs["queue_drops"].sum() + runs["random_drops"].sum() > len(drops)

    # The log's arrivals, less its departures and drops, are the queue of the time series.
    growth, held_bytes, by_log = Counter(), 0, []
    for time, kind, *numbers in logged:
        growth[time] += {"+": numbers[0], "-": -numbers[0], "d": -numbers[-1], "#": 0}[kind]
    for time in range(1, 3001):
        by_log.append(held_bytes := held_bytes + growth[time])
    assert by_log == results.series(row.run).groupby("time_s")["queue_bytes"].sum().tolist()
    assert 19 * 1504 < max(by_log) <= 21 * 1504


@pytest.mark.parametrize("queue", ["droptail", "drophead", "codel"])
def test_in_an_outage_each_arrival_at_a_full_queue_drops_one(run, each_engine, queue):
    keys = {"traces": "12Mbit/s:100ms 0Mbit/s:200ms 120Mbit/s:100ms", "duration": "400ms"}
    results = run(FLOOD, engine=each_engine, queue=queue, buffer="10p", link_log=True, **keys)
    [row] = results.runs.itertuples()
    logged = events(results, row)
    arrivals_ms = [time for time, kind, *_ in logged if kind == "+" and 100 <= time <= 300]
    assert drop_times_ms(results, row) == arrivals_ms[10:]
    for before, event in pairwise(logged):
        if event[1] == "d":
            assert (before, event) == ((event[0], "+", 1504), (event[0], "d", 1, 1504))


def test_codel_drops_at_the_same_times_on_both_engines(run):
    """Its drops are due 100, 170 and 227 ms after the first, and the link serves every 3 ms."""
    keys = {"traces": "4Mbit/s", "queue": "codel", "buffer": "80p", "duration": "2s"}
    results = run(FLOOD, engine=["fast", "mahimahi"], link_log=True, **keys)
    fast, mahimahi = (drop_times_ms(results, row) for row in results.runs.itertuples())
    assert [later - fast[0] for later in fast[1:4]] == [102, 171, 228]
    assert fast == mahimahi
    assert len(fast) > 200, "the limit drops too"


def test_the_log_does_not_depend_on_the_size_of_the_chunks(run, monkeypatch):
    """In fq_codel, the trickle's packets overtake those of many chunks."""
    toml = f'{FLOOD}\nflow.trickle.udp = "200kbit/s"'
    keys = {"traces": "2Mbit/s", "queue": "fq_codel", "duration": "2s", "link_log": True}
    whole = run(toml, **keys)
    for module in ("engines.link_log", "measure.packet_log"):
        monkeypatch.setattr(f"cellbench.{module}.PACKETS_PER_CHUNK", 7)
    chunked = run(toml, **keys)
    row = next(whole.runs.itertuples())
    assert events(chunked, row) == events(whole, row)


def test_mahimahis_scripts_read_a_log_with_drops(run):
    """They print their numbers, and then draw with gnuplot, which need not be there."""
    results = run(FLOOD, traces="4Mbit/s", buffer="10p", duration="1s", link_log=True)
    [row] = results.runs.itertuples()

    def printed(script, *arguments):
        command = ["perl", mahimahi_programs() / script, *arguments, log_of(results, row)]
        return subprocess.run(command, capture_output=True, text=True).stderr

    assert len(drop_times_ms(results, row)) > 100
    for script in (["mm-delay-graph"], ["mm-throughput-graph", "500"]):
        assert f"queueing delay: {row.queue_delay_p95_ms:.0f} ms" in printed(*script)
