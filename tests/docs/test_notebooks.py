"""The notebooks, executed in real kernels."""

import os
import re
import subprocess
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import cellbench

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))


def executed(notebook, folder):
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": folder}}).execute()
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def shown(outputs, kind):
    return [output.data[kind] for output in outputs if kind in output.get("data", {})]


def test_there_are_seven_and_none_holds_output():
    assert len(NOTEBOOKS) == 7
    for path in NOTEBOOKS:
        cells = nbformat.read(path, 4).cells
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells), path
    assert (NOTEBOOKS[0].parent / "results").resolve() == NOTEBOOKS[0].parents[1] / "results"


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
@pytest.mark.guest
@pytest.mark.slow
def test_with_no_results_a_notebook_makes_its_own(path, here):
    outputs = executed(nbformat.read(path, 4), here)
    assert shown(outputs, "image/png")
    assert shown(outputs, "application/vnd.jupyter.widget-view+json"), "no progress bar"
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    indexes = here.glob("results/notebooks/**/results.json")
    made = [cellbench.load(index.parent) for index in indexes]
    assert made
    assert all(results.failures.empty for results in made)
    if path.stem == "6-learn-a-policy":
        runs = made[0].runs
        assert set(runs["algorithm"]) == {"learned", "bbr"}
        training = re.search(r"training = \[.*", path.read_text())[0]
        assert not any(f'{name.partition("/")[2]}\\"' in training for name in runs["trace"])
    if path.stem == "3-inside-one-run":  # what its text says
        bounds = made[0].samples().query("time_s > 30").groupby("algorithm")["inflight_hi"].median()
        assert bounds["bbr2"] < bounds["adaptive"] / 2


@pytest.mark.slow
def test_the_newest_results_that_suit_are_opened_without_a_guest(
    run, here, monkeypatch, cache_without_guest
):
    keys = {"algorithms": ["bbr2", "adaptive"], "duration": "3s"}
    run(**keys, against="cubic", loss=["2%", "3%"], out="results/suits")
    run(algorithms="reno", duration="1s", out="results/newest")
    os.utime(here / "results/suits/results.json", (0, 0))
    monkeypatch.setenv("CELLBENCH_CACHE", str(cache_without_guest))
    monkeypatch.setenv("CELLBENCH_KERNEL_SOURCE", "none: these notebooks must need no guest")
    cells = [cell for path in NOTEBOOKS[:4] for cell in nbformat.read(path, 4).cells]
    for number, cell in enumerate(cells):
        cell.id = str(number)
    pages = shown(executed(nbformat.v4.new_notebook(cells=cells), here), "text/html")
    assert "only Reno has results" in pages[0]
    assert not (here / "results/notebooks").exists()


def test_make_notebook_builds_no_guest_and_installs_no_compiler():
    def steps(target):
        command = ["make", "--dry-run", "--always-make", target]
        return subprocess.check_output(command, cwd=NOTEBOOKS[0].parents[1], text=True)

    for words in ("cellbench build", " gcc "):
        assert (words in steps("run"), words in steps("notebook")) == (True, False)
