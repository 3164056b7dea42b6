"""What the benchmark sets cellbench beside: its first release, and ns-3."""

import os
import subprocess
import sys
import tarfile
import time
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
RELEASE = "6655e6a"  # version 0.1.0
NS3_MODULES = ("applications", "internet", "point-to-point", "traffic-control", "network", "core")
LEAST_LINK_USE = 0.8


def timed(command: list[str], environment: dict[str, str]) -> tuple[float, str]:
    """The seconds that a command takes on one core, and its output."""
    on_one_core = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
    start_s = time.monotonic()
    done = subprocess.run([*on_one_core, *command], env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return time.monotonic() - start_s, done.stdout


@dataclass(frozen=True)
class Cellbench:
    """The command of one checkout. All use this Python and its libraries."""

    checkout: Path

    def _invocation(self, arguments: list[str]) -> tuple[list[str], dict[str, str]]:
        environment = os.environ | {"PYTHONPATH": str(self.checkout / "runner")}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled
        main = "from cellbench.cli.main import main; main()"
        return [sys.executable, "-c", main, *arguments], environment

    def build(self) -> None:
        command, environment = self._invocation(["build", "--quiet"])
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)

    def run_s(self, flags: str, out: Path) -> float:
        path = ["--rtt", "40ms", "--buffer", "2bdp", "--out", str(out)]
        return timed(*self._invocation(["run", *flags.split(), *path]))[0]


def unpack_release(folder: Path) -> Cellbench:
    archive = subprocess.run(["git", "-C", CHECKOUT, "archive", RELEASE], capture_output=True)
    if archive.returncode:
        sys.exit(f"The benchmark needs commit {RELEASE}. Run it in a clone with the whole history.")
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return Cellbench(folder)


def build_ns3(program: Path) -> Path:
    compiler = ["g++", "-O2", "-std=c++17", "-Wall", "-Wextra", "-Werror"]
    libraries = [f"-lns3-{module}" for module in NS3_MODULES]
    source = CHECKOUT / "bench/ns3_bulk.cc"
    subprocess.run([*compiler, source, "-o", program, *libraries], check=True)
    return program


def ns3_s(program: Path, rate_mbps: int, duration_s: int) -> float:
    """The seconds that a simulation takes. One that leaves the link idle would flatter ns-3."""
    took_s, goodput = timed([str(program), str(rate_mbps), str(duration_s)], dict(os.environ))
    if float(goodput) < LEAST_LINK_USE * rate_mbps:
        sys.exit(f"ns-3 got only {float(goodput):.3g} of {rate_mbps} Mbit/s.")
    return took_s
