"""The speed of harder runs: many flows, loss and short transfers. docs/speed.md has the method."""

from measuring import Keys, Measured, measure, print_header, print_row
from stock import with_netem_and_tbf

LOSSY: Keys = {"rtt": "100ms", "loss": "2%", "algorithms": "bbr"}
# With each, its target, and for how long the much slower mahimahi engine runs it.
CASES: dict[str, tuple[Keys, int, str]] = {
    "1 Gbit/s, 100 flows, 30 s": ({"traces": "1Gbit/s", "duration": "30s", "flows": 100}, 4, "1s"),
    "500 Mbit/s, 100ms, 2% loss, bbr, 60 s": ({"traces": "500Mbit/s", **LOSSY}, 15, "3s"),
}

# About 10,000 open-loop transfers in one run at 12 Mbit/s. The target is 50×.
WEB: Keys = {"arrivals": "20/s", "size": "6KB", "size_sigma": 1.9, "duration": "500s"}
SMALL: Keys = {"arrivals": "100/s", "size": "10KB", "duration": "100s"}
ARRIVALS: dict[str, Keys] = {
    "20/s of web objects, 500 s": WEB,
    "100/s of 10 KB, 100 s": SMALL,
    "the same on 16 persistent connections": SMALL | {"connections": 16},
    "100/s of 100 KB, 100 s: 7 times the capacity": SMALL | {"size": "100KB"},
}


def _cell(measured: Measured) -> str:
    return f"{measured.speed:.3g}× ({measured.us_per_packet:.3g} µs)"


def main() -> None:
    print_header("Case", "Target", "fast", "netem and tbf", "mahimahi", "Guest MB", "Runner MB")
    for name, (keys, target, shells_duration) in CASES.items():
        fast, stock = measure(keys), measure(keys, with_netem_and_tbf)
        shells = measure(keys | {"engine": "mahimahi", "duration": shells_duration, "repeats": 1})
        cells = _cell(fast) + " MISSED" * (fast.speed < target), _cell(stock), _cell(shells)
        print_row(name, f"{target}×", *cells, round(fast.guest_mb), round(fast.runner_mb))
    print_header("10,000 transfers at 12 Mbit/s", "fast", "Guest MB", "Runner MB")
    for name, keys in ARRIVALS.items():
        fast = measure(keys | {"traces": "12Mbit/s"})
        print_row(name, _cell(fast), round(fast.guest_mb), round(fast.runner_mb))


if __name__ == "__main__":
    main()
