"""Linux's own algorithms, and the names that later built-in ones share with users' own."""

import re

import pytest
from building import GUEST
from own_code import metrics, module, script

from cellbench.algorithms.catalog import catalog
from cellbench.guest.parameters import parameters_of

OF_LINUX = [name for name, entry in catalog().items() if entry.is_kernels_own]


@pytest.mark.guest
def test_the_catalog_has_every_congestion_control_of_the_kernel():
    files = (GUEST.kernel_source() / "net/ipv4").glob("tcp_*.c")
    has_ops = re.compile(r"(?m)^(static )?struct tcp_congestion_ops \w+.* = \{")
    found = {f"net/ipv4/{file.name}" for file in files if has_ops.search(file.read_text())}
    assert found == {catalog()[name].origin.removeprefix("Linux, ") for name in OF_LINUX}


def test_each_of_them_runs_and_is_an_algorithm_of_its_own(run):
    results = run(algorithms=OF_LINUX, duration="20s", rtt="100ms", buffer="150p", loss="0.05%")
    assert results.runs["throughput_mbps"].min() > 2
    assert metrics(results.runs, "lp") == metrics(results.runs, "reno")
    assert "measures exactly as reno" in results.index["notes"][0]
    assert len({str(metrics(results.runs, name)) for name in OF_LINUX}) == len(OF_LINUX) - 1
    assert not any("shims" in note for note in results.index["notes"])


@pytest.mark.guest
def test_limits_are_of_parameters_that_exist_and_hold_their_defaults():
    for entry in catalog().values():
        known = parameters_of(GUEST, entry.algorithm())
        for name, (lowest, highest, *_) in entry.limits.items():
            assert lowest <= int(known[name].default or lowest) <= highest, (entry.name, name)
    assert parameters_of(GUEST, catalog()["yeah"].algorithm()) == {}  # Vegas's are not its own


def labels(plan):
    return [flow.label for planned in plan.runs for flow in planned.run.flows]


def test_a_users_own_keeps_a_name_that_was_free_in_the_first_release(plan):
    assert labels(plan(algorithms=[module("copa"), "bbr"])) == ["copa", "bbr"]
    [planned] = plan('variant.yeah.base = "bbr"', algorithms="yeah").runs
    assert planned.run.algorithms[0].source == catalog()["bbr"].algorithm().source
    assert plan('workload.lp.client = "true"').runs[0].run.program


def test_beside_a_namesake_a_file_is_called_by_its_whole_name(plan):
    assert labels(plan(algorithms=[module("copa"), "Copa"])) == ["copa.c", "copa"]
    assert labels(plan(algorithms="copa.c", against="copa")) == ["copa.c", "copa"]
    assert labels(plan(algorithms=[module("mine"), script("mine", "pass")])) == [
        "mine.c",
        "mine.py",
    ]
    assert labels(plan(algorithms=script("copa", "pass"))) == ["copa.py"]
