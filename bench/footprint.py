"""What a dry run expects of the result folder, TMPDIR and memory, against what a run takes.

Name cases by their numbers to run only those. docs/speed.md has the method.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from measuring import SAMPLE_S, print_header, print_row

COMMAND = [str(Path(sys.executable).with_name("cellbench")), "run"]
CASES = [
    "--traces 100kbit/s --algorithms cubic --duration 24h",
    "--traces 12Mbit/s --algorithms cubic,bbr2 --jobs 2",
    "--traces mahimahi/Verizon-LTE-short --algorithms bbr2 --duration 20min --loss 0.1%",
    "--traces mahimahi/Verizon-LTE-short --algorithms cubic --duration 20min --uplink recorded "
    "--direction up",
    "--traces 1Mbit/s --algorithms bbr2 --duration 20min --flows 50 --queue fq_codel",
    "--traces 5Mbit/s --algorithms cubic --duration 10min --pcap --link-log --interval 10ms",
    "--traces 50Mbit/s --algorithms cubic --duration 20min --video '1Mbit/s 3Mbit/s'",
    "--traces 1Gbit/s --algorithms cubic --duration 30s --rtt 100ms --buffer 4bdp",
    "--traces 2Mbit/s --algorithms cubic --duration 2min --engine mahimahi",
]


def _file_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += Path(parent, name).lstat().st_blocks * 512
    return total


def _memory_bytes(pid: str) -> int:
    """The proportional set size of a process and of all below it."""
    total = 0
    with suppress(OSError):
        if found := re.search(r"Pss:\s*(\d+)", Path("/proc", pid, "smaps_rollup").read_text()):
            total += int(found[1]) * 1024
        for listing in Path("/proc", pid, "task").glob("*/children"):
            total += sum(map(_memory_bytes, listing.read_text().split()))
    return total


def compare(flags: str, folder: Path) -> list[str]:
    (scratch := folder / "scratch").mkdir()
    command = [*COMMAND, *shlex.split(flags), "--out", str(folder / "out"), "--quiet", "--json"]
    environment = os.environ | {"TMPDIR": str(scratch)}
    expected = json.loads(subprocess.check_output([*command, "--dry-run"], env=environment))
    temporary_bytes = memory_bytes = 0
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as runner:
        while True:
            temporary_bytes = max(temporary_bytes, _file_bytes(scratch))
            memory_bytes = max(memory_bytes, _memory_bytes(str(runner.pid)))
            ended, status, usage = os.wait4(runner.pid, os.WNOHANG)
            if ended:
                break
            time.sleep(SAMPLE_S)
    if status:
        raise RuntimeError(f"the run failed: {flags}")
    taken = {
        "disk_bytes": _file_bytes(folder / "out"),
        "temporary_bytes": temporary_bytes,
        "memory_bytes": max(memory_bytes, usage.ru_maxrss * 1024),
    }
    return [f"{expected.get(name, 0) / 1e6:.1f} / {size / 1e6:.1f}" for name, size in taken.items()]


if __name__ == "__main__":
    print_header("Flags", "Result folder", "`TMPDIR`", "Memory")
    for case in [CASES[int(number)] for number in sys.argv[1:]] or CASES:
        with tempfile.TemporaryDirectory() as parent:
            print_row(f"`{case}`", *compare(case, Path(parent)))
