"""docs/guest.md lists every sysctl in which the guest differs from stock Linux, and no other.

stock-sysctls.txt is what tools/print-stock-sysctls prints for Debian's own kernel.
"""

import re
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from cellbench.guest.kernel import kernel

ROOT = Path(__file__).parents[2]
DIFFERENT, _, IN_ONLY_ONE = (ROOT / "docs/guest.md").read_text().partition("### In only one")
# A program is the only way to look, so this takes its extra memory away to see a small guest.
WITH_LITTLE_MEMORY = "from cellbench.engines import memory; memory.PROGRAM_MB = 0; "


def sysctls(lines, separator):
    values = {}
    for name, _, value in (line.partition(separator) for line in lines):
        name = name.removeprefix("/proc/sys/").replace("/", ".")
        values[name] = " ".join([*values.get(name, "").split(), *value.split()])
    return values


STOCK = sysctls(Path(__file__).with_name("stock-sysctls.txt").read_text().splitlines(), " = ")


def in_stock(name):
    """The name of the same sysctl in stock Linux, which has none of the link's devices."""
    return re.sub(r"\.(path|ingress)\.", ".default.", name)


def rows(text):
    """Each name or pattern in a table of sysctls, with the other cells of its row."""
    for row in re.findall(r"(?m)^\| (`\w+\..*) \|$", text):
        names, *cells = row.split(" | ")
        yield from ((name, cells) for name in re.findall(r"`(.*?)`", names))


def assert_lists_exactly(text, names):
    patterns = dict(rows(text))
    assert [name for name in names if not any(fnmatchcase(name, p) for p in patterns)] == []
    assert [p for p in patterns if not any(fnmatchcase(name, p) for name in names)] == []


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """For each of several guests, the sysctls at the client and at the server."""
    folder = tmp_path_factory.mktemp("sysctls")

    def look(flags, prelude=""):
        main = [sys.executable, "-c", f"{prelude}from cellbench.cli.main import main; main()"]
        save = "grep -rs '' /proc/sys >"
        ends = ["--server", f"{save} server; iperf3 -s", "--", "sh", "-c", f"{save} client; true"]
        arguments = [*main, "shell", "--root", *flags.split(), *ends]
        subprocess.run(arguments, cwd=folder, stdin=subprocess.DEVNULL, check=True)
        return [
            sysctls((folder / end).read_text().splitlines(), ":") for end in ("client", "server")
        ]

    return {
        "plain": look(""),
        "mahimahi": look("--engine mahimahi --algorithms bbr --socket-buffers linux"),
        "small": look("--queue fq_codel --ecn --duration 1s --buffer 10p", WITH_LITTLE_MEMORY),
    }


@pytest.mark.guest
@pytest.mark.mahimahi
def test_the_manual_lists_the_sysctls_whose_values_differ(seen):
    differing = {
        name
        for ends in seen.values()
        for values in ends
        for name, value in values.items()
        if STOCK.get(in_stock(name), value) != value
    }
    assert_lists_exactly(DIFFERENT, differing)


@pytest.mark.guest
@pytest.mark.mahimahi
def test_the_manual_lists_the_sysctls_that_only_one_has(seen):
    if not STOCK["kernel.osrelease"].startswith(f"{kernel().version}+"):
        pytest.skip(f"stock-sysctls.txt is not of Linux {kernel().version}, and releases add some")
    ours = set(map(in_stock, seen["plain"][0]))
    lacking = {name for name in STOCK.keys() - ours if name.startswith("net.")}
    assert_lists_exactly(IN_ONLY_ONE, lacking | (ours - STOCK.keys()))


@pytest.mark.guest
@pytest.mark.mahimahi
def test_the_values_in_the_manual_are_the_real_ones(seen):
    stated, real = [], []
    for pattern, cells in rows(DIFFERENT):
        for cell, values in zip(cells[:-1], (seen["plain"][0], STOCK), strict=False):
            if literal := re.fullmatch(r"`([^`]*)`", cell):
                stated.append((pattern, {literal[1]}))
                real.append((pattern, {values[n] for n in values if fnmatchcase(n, pattern)}))
    assert stated and stated == real


@pytest.mark.guest
@pytest.mark.mahimahi
def test_linux_socket_buffers_have_stock_limits_at_both_ends(seen):
    names = ["net.ipv4.tcp_rmem", "net.ipv4.tcp_wmem", "net.core.rmem_max", "net.core.wmem_max"]
    for values in seen["mahimahi"]:
        assert [values[name] for name in names] == [STOCK[name] for name in names]


def test_the_manual_lists_all_that_init_sets_in_runs_without_a_program_too():
    code = "".join(file.read_text() for file in ROOT.glob("shells/*.c"))
    names = {path.replace("/", ".") for path in re.findall(r'"/proc/sys/([^"%]+)"', code)}
    patterns = dict(rows(DIFFERENT))
    assert names and [n for n in names if not any(fnmatchcase(n, p) for p in patterns)] == []
