"""How many runs go at once, and what a dry run expects them to take."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from building import GUEST, plan_of
from processes import cache_with_guest

from cellbench.results.store import Store
from cellbench.scheduling import estimate, local, resource_pool
from cellbench.scheduling.cost import Timings
from cellbench.support import machine

MB = 2**20


def system(root, cgroup, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    files |= {"proc/self/cgroup": cgroup, "proc/meminfo": f"MemAvailable: {8000 * 1024} kB"}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


UNLIMITED = {"cpu.max": "max 100000", "memory.max": "max", "memory.current": MB}
# Of the 500 MB in use, 300 are cached files, and 100 of those are tmpfs, which cannot be dropped.
SLURM_JOB = {f"job/step/{name}": text for name, text in UNLIMITED.items()} | {
    "job/cpu.max": "250000 100000",
    "job/memory.max": 1000 * MB,
    "job/memory.current": 500 * MB,
    "job/memory.stat": f"anon 1\nfile {300 * MB}\nshmem {100 * MB}",
}
OLD_DOCKER = {
    "cpu,cpuacct/cpu.cfs_quota_us": 100_000,
    "cpu,cpuacct/cpu.cfs_period_us": 100_000,
    "memory/memory.limit_in_bytes": 600 * MB,
    "memory/memory.usage_in_bytes": 100 * MB,
}


@pytest.mark.parametrize(
    ("cgroup", "files", "cores", "free_mb"),
    [
        ("0::/", UNLIMITED, 64, 8000),
        ("0::/job/step", SLURM_JOB, 3, 700),
        ("4:memory:/docker/a\n2:cpu,cpuacct:/docker/a", OLD_DOCKER, 1, 500),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100_000}, 64, 8000),
    ],
)
def test_the_tightest_limit_counts(here, monkeypatch, cgroup, files, cores, free_mb):
    monkeypatch.setattr(machine, "core_count", lambda: 64)
    root = system(here, cgroup, files)
    assert (machine.usable_cores(root), machine.free_memory_mb(root)) == (cores, free_mb)


@pytest.mark.parametrize(("free_mb", "most"), [(100, 1), (400, 2)])
def test_guests_together_never_exceed_memory(run, monkeypatch, capsys, free_mb, most):
    """Each of these runs may need about 160 MB."""
    monkeypatch.setattr(resource_pool, "free_memory_mb", lambda: free_mb)
    running, counts, attempt = [], [], local.attempt
    together = threading.Barrier(most, timeout=60)

    def counted(*arguments):
        running.append(None)
        together.wait()
        counts.append(len(running))
        try:
            return attempt(*arguments)
        finally:
            running.pop()

    monkeypatch.setattr(local, "attempt", counted)
    run(algorithms="cubic", duration="1s", seed=[1, 2, 3, 4], jobs=4)
    assert max(counts) == most
    assert capsys.readouterr().err.count("Such runs go one at a time") == (most == 1)


def test_each_run_has_a_core_of_its_own():
    cores, shared = os.sched_getaffinity(0), resource_pool.ResourcePool()
    all_pinned = threading.Barrier(len(cores), timeout=60)

    def pin(_):
        with shared.reserve(0, threading.Event()):
            all_pinned.wait()
            return tuple(os.sched_getaffinity(0))

    with ThreadPoolExecutor(len(cores)) as pool:
        assert sorted(pool.map(pin, cores)) == [(core,) for core in sorted(cores)]


def test_the_time_estimate_follows_finished_runs_cores_and_memory(here, monkeypatch):
    monkeypatch.setenv("CELLBENCH_CACHE", str(here))
    monkeypatch.setattr(estimate, "usable_cores", lambda: 4)
    keys = {"traces": "12Mbit/s", "algorithms": "cubic", "repeats": 8}
    plan = plan_of(**keys)

    def time_s(jobs=None, free_mb=10_000):
        monkeypatch.setattr(estimate, "free_memory_mb", lambda: free_mb)
        return estimate.estimate(plan, GUEST, Store(here / "out"), jobs).time_s

    timings = Timings(GUEST)
    timings.learn(plan.runs[0].run, 2)
    timings.learn(plan.runs[0].run, 4)
    timings.save()
    # Eight runs of 3 s; 400 MB hold two of them.
    assert [time_s(), time_s(jobs=1), time_s(jobs=99), time_s(free_mb=400)] == [6, 24, 6, 12]
    for file in (here / "timings").iterdir():
        file.write_text('{"fast": [1')
    assert not Timings(GUEST).knows("fast")


@pytest.mark.guest
def test_a_dry_run_foresees_the_disk_and_counts_only_what_is_missing(command, here):
    environment = os.environ | {"CELLBENCH_CACHE": str(cache_with_guest(here / "cache"))}
    keys = ["run", "--traces", "12Mbit/s", "--algorithms", "reno", "--duration", "10s", "--pcap"]
    keys += ["--link-log", "--out", "out", "--json", "--seed"]
    before = json.loads(command(*keys, "1,2", "--dry-run", env=environment).stdout)
    command(*keys, "1,2", env=environment)
    after = json.loads(command(*keys, "1,2,3", "--dry-run", env=environment).stdout)
    written = sum(file.stat().st_size for file in here.glob("out/**/*.*"))
    assert before["disk_bytes"] == pytest.approx(written, rel=0.2)
    assert (before["runs_to_do"], before["is_calibrated"]) == (2, False)
    assert (after["runs_to_do"], after["is_calibrated"]) == (1, True)


def test_a_run_needs_no_call_that_condas_python_lacks(one_run, monkeypatch):
    for name in ("pidfd_open", "memfd_create"):
        monkeypatch.delattr(f"os.{name}", raising=False)
    assert one_run(duration="1s")[0].goodput_mbps > 5
