"""Times whole commands beside the first release and ns-3. docs/speed.md has the method."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from measuring import Keys, measure, print_header, print_row, system_calls_per_s
from peers import CHECKOUT, RELEASE, Cellbench, build_ns3, ns3_s, unpack_release
from stock import with_netem_and_tbf

FEW_RUNS, MORE_RUNS = 2, 20
TWO_RUNS = "--traces 12Mbit/s --algorithms cubic,bbr2 --duration 10s"
TARGETS_S = {
    "A run of no length": 0.020,
    "A command with two runs of 10 s": 2,
    "The same again, with both stored": 1,
}


class Link(NamedTuple):
    rate_mbps: int
    duration_s: int
    target: float  # times the speed of the release
    tries: int
    ns3_duration_s: int  # the slower ones run for less time
    mahimahi_duration_s: int


LINKS = (Link(12, 60, 2, 7, 60, 20), Link(100, 60, 1.3, 3, 60, 5), Link(1000, 30, 1.3, 3, 3, 1))
Timer = Callable[[], float]


def least_s(timers: dict[object, Timer], tries: int) -> dict[object, float]:
    """The best time of each. They take turns, since a shared host changes its speed."""
    times_s = defaultdict(list)
    for _ in range(tries):
        for name, timer in timers.items():
            times_s[name].append(timer())
    return {name: min(each) for name, each in times_s.items()}


def _fresh(version: Cellbench, flags: str) -> Timer:
    def timer() -> float:
        with TemporaryDirectory() as out:
            return version.run_s(flags, Path(out))

    return timer


def _stored(version: Cellbench, flags: str) -> Timer:
    def timer() -> float:
        with TemporaryDirectory() as out:
            version.run_s(flags, Path(out))
            return version.run_s(flags, Path(out))

    return timer


def further_run_s(
    versions: list[Cellbench], flags: str, tries: int, more: int = MORE_RUNS
) -> list[float]:
    """For each version, what each further run adds to a command, its report included."""
    few, many = FEW_RUNS, FEW_RUNS + more
    timers: dict[object, Timer] = {
        (version, count): _fresh(version, f"{flags} --algorithms bbr2 --repeats {count}")
        for count in (few, many)
        for version in versions
    }
    best_s = least_s(timers, tries)
    return [(best_s[version, many] - best_s[version, few]) / more for version in versions]


def _speeds(link: Link, versions: list[Cellbench], ns3: Path) -> dict[str, str]:
    flags = f"--traces {link.rate_mbps}Mbit/s --duration {link.duration_s}s"
    ours, release = (link.duration_s / each for each in further_run_s(versions, flags, link.tries))
    ns3_times_s = (ns3_s(ns3, link.rate_mbps, link.ns3_duration_s) for _ in range(link.tries))
    of_ns3 = link.ns3_duration_s / min(ns3_times_s)
    keys: Keys = {"traces": f"{link.rate_mbps}Mbit/s", "duration": f"{link.duration_s}s"}
    stock = measure(keys | {"repeats": 10}, with_netem_and_tbf)
    shells = measure(keys | {"engine": "mahimahi", "duration": f"{link.mahimahi_duration_s}s"})
    missed = " MISSED" * (ours / release < link.target)
    return {
        "`fast` engine": f"{ours:.3g}×",
        f"Commit {RELEASE}": f"{release:.3g}×",
        "ns-3": f"{of_ns3:.3g}×",
        "netem and tbf": f"{stock.speed:.3g}×",
        "`mahimahi` engine": f"{shells.speed:.3g}×",
        "`fast` ÷ that commit (target)": f"{ours / release:.2f} ({link.target:g}){missed}",
        "`fast` ÷ ns-3": f"{ours / of_ns3:.3g}",
    }


def print_speeds(versions: list[Cellbench], ns3: Path) -> None:
    columns = [_speeds(link, versions, ns3) for link in LINKS]
    print_header("", *(f"{link.rate_mbps} Mbit/s, {link.duration_s} s" for link in LINKS))
    for name in columns[0]:
        print_row(name, *(column[name] for column in columns))


def print_waits(versions: list[Cellbench]) -> None:
    waits_s = [further_run_s(versions, "--traces 12Mbit/s --duration 1ms", tries=5, more=100)]
    for timer in (_fresh, _stored):
        best_s = least_s({each: timer(each, TWO_RUNS) for each in versions}, tries=7)
        waits_s.append(list(best_s.values()))
    print_header("Seconds", "Target", "Now", f"Commit {RELEASE}")
    for (name, target_s), (ours_s, release_s) in zip(TARGETS_S.items(), waits_s, strict=True):
        missed = " MISSED" * (ours_s > target_s)
        print_row(name, target_s, f"{ours_s:.3g}{missed}", f"{release_s:.3g}")


def main() -> None:
    print(f"This host does {system_calls_per_s() / 1e6:.1f} million system calls a second.")
    with TemporaryDirectory() as folder:
        versions = [Cellbench(CHECKOUT), unpack_release(Path(folder, "release"))]
        for version in versions:
            version.build()
        print_speeds(versions, build_ns3(Path(folder, "ns3_bulk")))
        print_waits(versions)


if __name__ == "__main__":
    main()
