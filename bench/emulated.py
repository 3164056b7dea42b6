"""What the guest inside QEMU costs, on one core. docs/speed.md has the method."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from cellbench.engines.execute import execute
from cellbench.guest.interface import Guest
from cellbench.guest.qemu.guest import Qemu
from cellbench.guest.user_mode_linux import UserModeLinux
from cellbench.support.machine import stay_on_this_core
from cellbench.support.messages import be_quiet
from measuring import USUAL, Keys, plan_of, print_header, print_row, system_calls_per_s

TRIES = 3
NO_LENGTH: Keys = {"traces": "12Mbit/s", "duration": "1ms", "interval": "off"}
CASES: dict[str, Keys] = {
    "A run of no length": NO_LENGTH,
    "12 Mbit/s, 60 s": {"traces": "12Mbit/s", "duration": "60s"},
    "100 Mbit/s, 60 s": {"traces": "100Mbit/s", "duration": "60s"},
    "`mahimahi`, 12 Mbit/s, 5 s": {"traces": "12Mbit/s", "duration": "5s", "engine": "mahimahi"},
}


def _time_s(keys: Keys, guest: Guest) -> float:
    [planned] = plan_of(USUAL | keys).runs
    with TemporaryDirectory() as folder:
        start_s = time.monotonic()
        execute(planned.run, planned.options, guest, Path(folder))
        return time.monotonic() - start_s


def main() -> None:
    be_quiet()
    guests = UserModeLinux(), Qemu()
    for guest in guests:
        guest.build()
    stay_on_this_core()
    print(f"This host does {system_calls_per_s() / 1e6:.1f} million system calls a second.")
    first_s = [_time_s(NO_LENGTH, guest) for guest in guests]
    print_header("Seconds", "Alone", "Inside QEMU", "Ratio")
    print_row("A run of no length that boots the machine", "", f"{first_s[1]:.3g}", "")
    for name, keys in CASES.items():
        alone_s, inside_s = (min(_time_s(keys, each) for _ in range(TRIES)) for each in guests)
        print_row(name, f"{alone_s:.3g}", f"{inside_s:.3g}", f"{inside_s / alone_s:.0f}")


if __name__ == "__main__":
    main()
