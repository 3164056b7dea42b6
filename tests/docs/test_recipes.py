"""The recipes of docs/architecture.md, applied as they are written to a copy of the project."""

import os
import re
import shutil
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


def test_a_key_takes_two_files_and_a_metric_one(command, here):
    """With 500 bytes of overhead a packet costs 2000, so 3 in 32 of the flood pass, not 4."""
    for folder in ("runner", "kernel", "shells", "traces"):
        shutil.copytree(ROOT / folder, here / folder)
    assert len(apply_recipe("Adding a key", here)) == 2
    assert len(apply_recipe("Adding a metric", here)) == 1
    (here / "e.toml").write_text(
        'traces = "48Mbit/s"\nflow.flood.udp = "12Mbit/s"\npolicer = "1.5Mbit/s"\n'
        'duration = "5s"\nwarm_up = "1s"\nexpect.it = { column = "drop_pct", above = 80 }'
    )
    words = ["run", "e.toml", "--out", "out", "--policer-overhead", "off,500B"]
    environment = os.environ | {"PYTHONPATH": str(here / "runner")}
    finished = command(*words, "--check", env=environment)
    assert finished.returncode == 0, finished.stderr
    assert pd.read_csv("out/runs.csv")["drop_pct"].tolist() == approx([87.5, 90.625], abs=0.05)
    refused = command(*words, "--engine", "mahimahi", env=environment)
    assert "does not support overhead_bytes" in refused.stderr
