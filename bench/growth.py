"""How time and memory grow with a run and with a sweep. docs/speed.md has the method."""

import resource
import sys
import tempfile
import time
from pathlib import Path

import cellbench
from cellbench.report.write import write_report
from cellbench.scheduling.index import index_of
from cellbench.support.messages import be_quiet
from measuring import GUEST, Keys, measure, plan_of, print_header, print_row

BASE: Keys = {"traces": "50Mbit/s", "duration": "60s", "flows": 2, "repeats": 2}
TENFOLD: dict[str, Keys] = {
    "50 Mbit/s, 60 s, 2 flows, 2 runs": {},
    "10× the duration": {"duration": "600s"},
    "10× the rate": {"traces": "500Mbit/s"},
    "10× the flows": {"flows": 20},
    "10× the runs": {"repeats": 20},
}
# 5 algorithms × 10 × 10 × 20, each as short as a run can usefully be.
SWEEP: Keys = {"traces": "mahimahi/Verizon-LTE-short", "duration": "1s", "repeats": 20}
SWEEP |= {"rtt": [f"{10 * step}ms" for step in range(1, 11)]}
SWEEP |= {"buffer": [f"{20 * step}p" for step in range(1, 11)]}


def tenfold() -> None:
    print_header("Case", "Packets", "Seconds", "µs per packet", "Guest MB", "Runner MB")
    for name, change in TENFOLD.items():
        one = measure(BASE | change)
        times = f"{one.wall_s:.2f}", f"{one.us_per_packet:.2f}"
        print_row(name, f"{one.packets:,.0f}", *times, round(one.guest_mb), round(one.runner_mb))
    for keys in (BASE | {"repeats": 20}, {"traces": "12Mbit/s", "repeats": 40}):
        gain = measure(keys).wall_s / measure(keys, jobs=2).wall_s
        print(f"\nAt {keys['traces']}, two jobs are {gain:.2f} times as quick as one.")


def sweep() -> None:
    be_quiet()
    start_s = time.monotonic()
    runs = len(index_of(plan_of(SWEEP), GUEST)["runs"])
    print(f"\n{runs:,} runs are planned in {time.monotonic() - start_s:.1f} s.", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        start_s = time.monotonic()
        cellbench.run(out=Path(folder), **SWEEP)  # type: ignore[arg-type]
        print(f"They are run and reported in {time.monotonic() - start_s:.0f} s.")
        start_s = time.monotonic()
        write_report(cellbench.load(folder))
        print(f"Of that, the tables and the report take {time.monotonic() - start_s:.0f} s.")
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"The runner's memory peaked at {peak_mb:.0f} MB.")


if __name__ == "__main__":
    (sweep if sys.argv[1:] == ["sweep"] else tenfold)()
