"""A report is made only as far as it has changed, and then equals one that is made afresh."""

import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest

import cellbench
from cellbench.report import drawing, drawing_pool
from cellbench.results.report_files import REPORT_FILES

pytestmark = pytest.mark.guest

KEYS = {"traces": ["12Mbit/s"], "algorithms": ["cubic"], "duration": "1s"}


def run(out="out", **keys):
    return cellbench.run(out=out, **KEYS | keys)


def report_files(folder):
    files = [*(Path(folder, name) for name in REPORT_FILES), *Path(folder).glob("figures/*")]
    return {str(file.relative_to(folder)): file for file in files if file.exists()}


def contents(folder):
    return {name: file.read_bytes() for name, file in report_files(folder).items()}


def times(folder):
    return {name: file.stat().st_mtime_ns for name, file in report_files(folder).items()}


def assert_as_if_afresh(**keys):
    run("afresh/out", **keys)
    assert contents("out") == contents("afresh/out")


@pytest.fixture
def drawn_here(monkeypatch):
    """The plot of each figure that this process draws."""
    plots, draw = [], drawing._draw

    def counted(panels):
        plots.append(panels[0].plot)
        return draw(panels)

    monkeypatch.setattr(drawing, "_draw", counted)
    return plots


def test_the_same_command_again_writes_no_report_and_loads_no_library_for_one(here):
    script = f"""
import sys, cellbench
cellbench.run(out="out", **{KEYS})
print(*sorted({{"jinja2", "matplotlib", "requests", "scipy", "seaborn"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"jinja2 matplotlib\n"
    before = times("out")
    assert subprocess.check_output([sys.executable, "-c", script]) == b"\n"
    assert times("out") == before


def test_only_the_figures_that_change_are_drawn(here, drawn_here):
    run(rtt=["20ms", "40ms"])
    drawn_here.clear()
    run(rtt=["20ms", "40ms", "60ms"])
    assert drawn_here == ["throughput_delay", "sweep", "sweep"]
    assert_as_if_afresh(rtt=["20ms", "40ms", "60ms"])


@pytest.mark.parametrize(
    "change", [{"algorithms": ["cubic", "reno"]}, {"interval": "50ms"}, {"figures": False}]
)
def test_a_changed_experiment_has_no_old_figure(here, change):
    run()
    before = contents("out")
    run(**change)
    assert contents("out").get("figures/timeline.png") != before["figures/timeline.png"]
    assert_as_if_afresh(**change)


def test_a_saved_report_follows_the_time_series(here):
    for interval in ("100ms", "50ms"):
        results = run(interval, interval=interval, report=False)
        cellbench.save_report(results, "saved")
    assert Path("saved/figures/timeline.csv").read_text().splitlines()[1].startswith("cubic,0.05,")


def test_an_edited_or_missing_file_is_made_again(here, drawn_here):
    run()
    whole = contents("out")
    for name, plots in {
        "report.html": [],
        "summary.csv": [],
        "figures/timeline.pdf": ["timeline"],
        "figures/throughput-delay.csv": ["throughput_delay"],
        "figures/.drawn.json": ["throughput_delay", "timeline"],
    }.items():
        for damage in (Path.unlink, lambda file: file.write_text("[1]")):
            drawn_here.clear()
            damage(Path("out", name))
            run()
            assert (contents("out"), drawn_here) == (whole, plots)


def test_the_experiments_objective_comes_back(here, command):
    run(algorithms=["cubic", "bbr2"], figures=False)
    own = contents("out")
    command("report", "out", "--objective", "max throughput_norm", check=True)
    assert contents("out") != own
    run(algorithms=["cubic", "bbr2"], figures=False)
    assert contents("out") == own


def test_a_figure_that_lacks_a_font_is_drawn_each_time(here, drawn_here):
    Path("a\U00010ffd.down").write_text("1\n")  # Unicode has no such letter
    for _ in range(2):
        drawn_here.clear()
        run(traces=["a\U00010ffd.down"])
        assert "timeline" in drawn_here


@pytest.mark.parametrize("helper_works", [True, False])
def test_helpers_draw_the_same_files(here, monkeypatch, drawn_here, helper_works):
    """This process also has settings of Matplotlib that the helper lacks."""
    run("afresh/out", rtt=["20ms", "40ms"], jobs=1)
    count = len(drawn_here)
    drawn_here.clear()
    monkeypatch.setattr(drawing_pool, "process_count", lambda *_: 2)
    monkeypatch.setitem(matplotlib.rcParams, "axes.facecolor", "red")
    if not helper_works:
        monkeypatch.setattr(sys, "executable", "/bin/false")
    run(rtt=["20ms", "40ms"])
    assert len(drawn_here) == ((count + 1) // 2 if helper_works else count)
    assert contents("out") == contents("afresh/out")


@pytest.mark.parametrize(
    ("figures", "jobs", "free_mb", "processes"),
    [
        (9, None, 9000, 1),
        (10, None, 9000, 2),
        (99, None, 9000, 4),
        (99, 3, 9000, 3),
        (99, 64, 9000, 4),
        (99, None, 900, 2),
        (99, None, None, 1),
    ],
)
def test_helpers_keep_to_cores_jobs_and_memory(monkeypatch, figures, jobs, free_mb, processes):
    monkeypatch.setattr(drawing_pool, "usable_cores", lambda: 4)
    monkeypatch.setattr(drawing_pool, "free_memory_mb", lambda: free_mb)
    assert drawing_pool.process_count(figures, jobs) == processes


def test_without_a_report_there_are_the_same_tables(here, command):
    results = run(report=False)
    assert contents("out") == {}
    assert results.summary.equals(run("afresh/out").summary)
    command("report", "out", figures=True, check=True)
    assert contents("out") == contents("afresh/out")


def test_without_a_report_an_older_one_stays_only_while_it_is_true(here):
    run()
    before = times("out")
    run(report=False)
    assert times("out") == before
    run(algorithms=["cubic", "reno"], report=False)
    assert contents("out") == {}
