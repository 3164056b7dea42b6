"""The recipes of docs/architecture.md, applied as they are written to a copy of the project."""

import os
import re
import shutil
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

ROOT = Path(__file__).parents[2]
pytestmark = [pytest.mark.guest, pytest.mark.slow]


def apply_recipe(heading, project):
    """Applies the diff under this heading, and returns the files that it changed."""
    section = (ROOT / "docs/architecture.md").read_text().partition(f"## {heading}\n")[2]
    _, *parts = re.split(r"(?m)^--- (.*)\n", re.search(r"(?s)```diff\n(.*?)```", section)[1])
    for name, hunks in zip(parts[::2], parts[1::2], strict=True):
        text = (project / name).read_text()
        for hunk in hunks.split("@@\n"):
            lines = hunk.splitlines(keepends=True)
            old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
            assert text.count(old) == 1, old
            text = text.replace(old, new)
        (project / name).write_text(text)
    return parts[::2]


@pytest.fixture
def in_copy(command, here):
    """Copies the project into the test's folder, and gives a command that runs that copy."""
    for folder in ("runner", "kernel", "shells", "traces"):
        shutil.copytree(ROOT / folder, here / folder)
    return partial(command, env=os.environ | {"PYTHONPATH": str(here / "runner")})


def test_a_key_takes_two_files_and_a_metric_one(in_copy, here):
    """With 500 bytes of overhead a packet costs 2000, so 375 of the 4000 pass, not 500.

    Another 20 are still in the delay at the end.
    """
    assert len(apply_recipe("Adding a key", here)) == 2
    assert len(apply_recipe("Adding a metric", here)) == 1
    (here / "e.toml").write_text(
        'traces = "48Mbit/s"\nflow.flood.udp = "12Mbit/s"\npolicer = "1.5Mbit/s"\n'
        'duration = "5s"\nwarm_up = "1s"\nexpect.it = { column = "drop_pct", above = 80 }'
    )
    words = ["run", "e.toml", "--out", "out", "--policer-overhead", "off,500B"]
    finished = in_copy(*words, "--check")
    assert finished.returncode == 0, finished.stderr
    expected_pct = [100 * (4000 - passed) / 4020 for passed in (500, 375)]
    assert pd.read_csv("out/runs.csv")["drop_pct"].tolist() == approx(expected_pct)
    refused = in_copy(*words, "--engine", "mahimahi")
    assert "does not support overhead_bytes" in refused.stderr


def test_a_stage_that_would_release_packets_late_is_refused(in_copy, here):
    source = here / "kernel/link/stages/delay.c"
    source.write_text(source.read_text().replace(".next_event_ns = delay_next_event_ns,", ""))
    keys = ["--traces", "12Mbit/s", "--algorithms", "cubic", "--duration", "1s"]
    in_copy("run", *keys, "--service", "slots,smooth", "--out", "out")
    slots, smooth = pd.read_csv("out/runs.csv").itertuples()
    assert (slots.status, smooth.status) == ("ok", "failed")
    assert "the stage delay needs next_event_ns" in smooth.error
