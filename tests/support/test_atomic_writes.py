"""The partial files of killed writers do not pile up."""

import os
import subprocess
import sys

from cellbench.support.atomic_writes import write_atomically

KILLED = """
import os, pathlib
from cellbench.support.atomic_writes import atomic_file
with atomic_file(pathlib.Path("my[1].csv")):
    os.kill(os.getpid(), 9)
"""


def test_the_next_write_removes_them_but_not_a_living_writers(here):
    subprocess.run([sys.executable, "-c", KILLED])
    assert len(list(here.glob(".*.partial"))) == 1
    (living := here / f".my[1].csv.{os.getppid()}.partial").touch()
    write_atomically(here / "my[1].csv", "whole")
    assert set(here.iterdir()) == {here / "my[1].csv", living}
