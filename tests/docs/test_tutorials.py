"""Follows each tutorial in an empty folder, as a reader would.

A block whose first line is a comment with a file's name is saved as that file. An `sh` block is
run, and a `text` block is the output of the `sh` block before it. There `...` marks a cut, and
lines may be wrapped. A `console` block needs other machines, and is left to test_docs.py.
"""

import json
import os
import re
import subprocess
import warnings

import pandas as pd
import pytest
from pytest import approx
from test_docs import COMMAND, PAGES, ROOT, TUTORIALS

from cellbench.traces.library import Lookup, find_traces

DOCS = ROOT / "docs"
# The tutorials show the output of the build that made the stored runs.
SHOWN_BUILD = json.loads((ROOT / "tests/released/runs.json").read_text())["build"]


def follow(page, folder):
    """Saves the page's files and runs its commands. Returns each shown output with the real one."""
    environment = os.environ | {
        "PATH": f"{COMMAND.parent}:{os.environ['PATH']}",
        "PYTHONUNBUFFERED": "1",  # so that stdout and stderr come in a terminal's order
    }
    outputs, printed = [], ""
    assert page in TUTORIALS, "test_docs.py would run this page's commands too"
    for language, text in re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page.read_text()):
        if name := re.match(r"(?:#|//) (\w+\.\w+)\n", text):
            (folder / name[1]).write_text(text)
        elif language == "sh":
            finished = subprocess.run(
                ["sh", "-ec", text],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            printed = finished.stdout
            assert finished.returncode == 0, f"{text}\n{printed}"
        elif language == "text":
            outputs.append((text, printed))
        else:
            assert language == "console", f"Nothing checks this block:\n{text}"
    assert outputs
    return outputs


def is_excerpt(shown, printed):
    """Compares whole words, so that a shown 16.6 does not match a printed 16.68."""
    words = (r"(?:\S+ )*" if word == "..." else re.escape(f"{word} ") for word in shown.split())
    return bool(re.fullmatch("".join(words), " ".join(printed.split()) + " "))


def without_numbers(text):
    return re.sub(r"\d+(\.\d+)?", "N", text)


def assert_as_shown(outputs, results_folder):
    kernel = json.loads((results_folder / "results.json").read_text())["kernel"]
    build = {name: kernel[name] for name in SHOWN_BUILD}
    if build != SHOWN_BUILD:
        warnings.warn(
            f"The tutorials show the output of {SHOWN_BUILD}, and this guest is {build}. "
            "So their commands were run, but their output is not compared.",
            stacklevel=1,
        )
        return
    for shown, printed in outputs:
        assert is_excerpt(shown, printed), f"The page shows:\n{shown}\nThe output is:\n{printed}"


@pytest.mark.guest
@pytest.mark.slow
@pytest.mark.mahimahi_traces
def test_the_first_tutorial_gives_the_output_that_it_shows(here):
    assert_as_shown(follow(DOCS / "tutorial.md", here), here / "first")
    assert (here / "first/figures/timeline.png").exists()
    assert (here / "results/drives/figures/throughput-delay.png").exists()


@pytest.mark.guest
@pytest.mark.slow
@pytest.mark.mahimahi_traces
def test_the_tutorial_on_algorithms_gives_the_output_that_it_shows(here):
    assert_as_shown(follow(DOCS / "tutorial-algorithm.md", here), here / "steady")
    assert (here / "inside.png").exists()


@pytest.mark.guest
@pytest.mark.slow
def test_the_rehearsal_of_a_recording_finds_the_emulated_link(here):
    """A program's timing in the guest depends on the host, so the numbers get bounds."""
    for shown, printed in follow(DOCS / "tutorial-recording.md", here):
        assert is_excerpt(without_numbers(shown), without_numbers(printed)), f"{shown}\n{printed}"
    [trace] = find_traces("rehearsal.json", Lookup(here))
    down, up = trace.down.rate_bps, trace.up.rate_bps
    assert down.each_ms(1000, 5000).mean() == approx(20e6, rel=0.02)
    assert down.each_ms(11_000, 5000).mean() == approx(5e6, rel=0.02)
    assert up.each_ms(1000, 20_000).mean() == approx(3e6, rel=0.02)
    runs = pd.read_csv(here / "replay/runs.csv")
    assert runs["rtt_ms"].tolist() == approx([50, 50], abs=2)
    assert runs["throughput_mbps"].tolist() == approx([13.85, 13.51], rel=0.05)


@pytest.mark.guest
@pytest.mark.slow
@pytest.mark.mahimahi_traces
def test_the_example_of_the_concepts_has_the_runs_and_rows_that_it_counts(here):
    page, folder = DOCS / "concepts.md", here / "results/small"
    assert_as_shown(follow(page, here), folder)
    counts = re.findall(r"\| `(\w+\.csv)` \| (\d+) \|", page.read_text())
    assert len(counts) == 4
    assert [(name, str(len(pd.read_csv(folder / name)))) for name, _ in counts] == counts


@pytest.mark.parametrize(
    ("shown", "matches"),
    [
        ("cubic 16.68\nbbr 16.27 vegas 15.91", True),
        ("...\nbbr   16.27\n...", True),
        ("cubic 16.68 ... vegas 15.91", True),
        ("cubic 16.68 vegas 15.91", False),
        ("cubic 16.6 ...", False),
        ("... 6.27 ...", False),
        ("... vegas ... bbr ...", False),
        ("bbr 16.27 ...", False),
    ],
)
def test_an_excerpt_must_mark_its_cuts_and_keep_its_numbers(shown, matches):
    assert is_excerpt(shown, "cubic 16.68\nbbr 16.27\nvegas 15.91\n") == matches


def test_each_picture_is_small_and_on_a_page():
    pages = "".join(page.read_text() for page in PAGES)
    for picture in (DOCS / "pictures").iterdir():
        assert picture.stat().st_size < 150_000, picture.name
        assert f"pictures/{picture.name})" in pages
