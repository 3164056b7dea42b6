"""The list of sysctls that experiments are checked against is true of the real guest."""

import pytest

from cellbench.experiment.sysctl_names import LISTED_PREFIXES, OF_CLIENT, REFUSED, SETTABLE

pytestmark = pytest.mark.guest


def by_name(text):
    lines = (line.removeprefix("/proc/sys/").partition(":") for line in text.splitlines())
    return {name.replace("/", "."): value for name, _, value in lines}


def test_it_has_the_names_and_the_defaults_of_the_guest(command, here):
    """The client's namespace is the first, which alone shows those of the whole guest."""
    server = "grep -rs '' /proc/sys/net > server; true"
    finished = command("shell", "--root", "--server", server, "find", "/proc/sys/net", "-type", "f")
    names = {name for name in by_name(finished.stdout) if name.startswith(LISTED_PREFIXES)}
    assert sorted(names) == sorted([*SETTABLE, *REFUSED])
    shown = by_name((here / "server").read_text())
    defaults = {name: str(value) for name, value in SETTABLE.items() if value is not None}
    assert {name: shown[name] for name in defaults} == defaults


def test_the_server_can_set_each_in_its_own_namespace(command):
    table = {name: 9999 if value is None else value for name, value in SETTABLE.items()}
    table["net.ipv4.tcp_wmem"] = "4096 16384 65536"
    # A shell's sender is its server, which opens no connection.
    flags = [f"--sysctl={name}={table[name]}" for name in table.keys() - OF_CLIENT.keys()]
    finished = command("shell", *flags, "--server", "true", "true")
    assert finished.returncode == 0, finished.stderr
