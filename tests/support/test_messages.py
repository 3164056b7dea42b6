"""Messages go through logging, so a caller can route them and the command can show more or less."""

import subprocess
import sys

import pytest

import cellbench

NOTE = "100%s.log: Rates are taken as Mbit/s"


@pytest.mark.parametrize(
    ("set_up", "on_stderr", "in_file"),
    [
        ("", 1, 0),
        ("logging.getLogger('cellbench').addHandler(logging.FileHandler('log'))", 0, 1),
        ("logging.basicConfig()", 1, 0),
        ("logging.basicConfig(filename='log')", 1, 1),
        ("logging.getLogger('cellbench').setLevel('ERROR')", 0, 0),
    ],
)
def test_a_caller_routes_the_messages(here, set_up, on_stderr, in_file):
    (here / "log").touch()
    lines = "import logging", set_up, "from cellbench.support.messages import log"
    program = "\n".join([*lines, f"log.warning({NOTE!r})"])
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert (finished.stderr.count(NOTE), (here / "log").read_text().count(NOTE)) == (
        on_stderr,
        in_file,
    )


def test_what_is_assumed_about_a_trace_is_a_warning(here, caplog):
    (here / "100%s.log").write_text("0 5\n1 6\n2 7\n")
    cellbench.trace_series("100%s.log")
    assert ("cellbench", "WARNING") in [(each.name, each.levelname) for each in caplog.records]
    assert NOTE in caplog.text


@pytest.mark.guest
def test_verbose_shows_each_boot_and_run(command):
    keys = ["--traces", "12Mbit/s", "--algorithms", "reno", "--duration", "1s", "--seed"]
    assert "Booting" not in command("run", *keys, "1").stderr
    verbose = command("run", *keys, "2", "--verbose").stderr
    assert "random.seed=2" in verbose
    assert "ok. Run(engine='fast'" in verbose
