"""Fixtures for all tests, and the tiers. CONTRIBUTING.md says what each tier runs."""

import itertools
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from building import GUEST, plan_of
from hypothesis import settings
from servers import serving

import cellbench
from cellbench.algorithms.catalog import catalog
from cellbench.cli.main import main
from cellbench.engines.mahimahi_programs import SHA256, installed_copy
from cellbench.support.debian import is_cached
from cellbench.support.paths import cache_folder
from cellbench.traces.origins import is_on_this_machine

COMMAND = Path(sys.executable).with_name("cellbench")
TEST_DATA = Path(os.environ.get("CELLBENCH_TEST_DATA", os.devnull)).resolve()
HAS_MAHIMAHI = is_cached(SHA256) or bool(installed_copy())
HAS_ITS_TRACES = is_on_this_machine("mahimahi/Verizon-LTE-driving")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A background job ignores Ctrl-C, and so would the commands to which tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_itemcollected(item):
    if {"run", "edited_copy", "guest"} & set(item.fixturenames):
        item.add_marker("guest")


def skip_without_mahimahi():
    if not HAS_MAHIMAHI:
        pytest.skip('Mahimahi is not here: run "cellbench build"')


def skip_without_its_traces():
    if not HAS_ITS_TRACES:
        pytest.skip('Mahimahi\'s traces are not here: run "cellbench trace fetch mahimahi"')


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    names_engine = any(isinstance(each, str) and each == "mahimahi" for each in values)
    if item.get_closest_marker("mahimahi") or (names_engine and item.get_closest_marker("guest")):
        skip_without_mahimahi()
    if item.get_closest_marker("mahimahi_traces"):
        skip_without_its_traces()
    return (yield from pytest_runtest_call())  # for its fixtures


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skips a test that finds Mahimahi missing in this process, so that it needs no marker."""
    try:
        return (yield)
    except cellbench.SetupError as error:
        if "Mahimahi is unavailable" in str(error):
            skip_without_mahimahi()
        if "trace fetch mahimahi" in str(error):
            skip_without_its_traces()
        raise


@pytest.fixture(scope="session")
def cache_without_guest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    for kind in ("debian", "downloads", "saturatr"):
        (cache_folder() / kind).mkdir(parents=True, exist_ok=True)
        (folder / kind).symlink_to(cache_folder() / kind)
    return folder


@pytest.fixture(autouse=True)
def kernel_only_if_marked(request, monkeypatch, cache_without_guest):
    """Hides the kernel from the quick tests, so that one which needs it fails on any machine."""
    if not any(map(request.node.get_closest_marker, ("guest", "shipping"))):
        monkeypatch.setenv("CELLBENCH_CACHE", str(cache_without_guest))
        monkeypatch.setenv("CELLBENCH_KERNEL_SOURCE", "none: mark this test with guest")


@pytest.fixture(params=["fast", "mahimahi"])
def each_engine(request):
    return request.param


@pytest.fixture
def dead_url(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as bound:  # bound but not listening, so it refuses
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("cellbench.support.debian._failed_urls", {})  # its port may be an old one's
    monkeypatch.setattr("cellbench.support.retrying._given_up", {})
    with serving() as server:
        yield server


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def plan(here):
    """Plans an experiment as `run` would, and boots nothing."""

    def plan(toml="", **keys):
        (here / "experiment.toml").write_text(toml)
        return plan_of(here / "experiment.toml", **{"traces": "12Mbit/s", "duration": "5s"} | keys)

    return plan


@pytest.fixture
def run(here):
    """Runs an experiment in real guests, and insists that no run fails. It draws no figures."""
    folders = (here / f"out{number}" for number in itertools.count())

    def run(toml="", may_fail=False, **keys):
        file = here / "experiment.toml"
        file.write_text(toml)
        keys = {"traces": "12Mbit/s", "duration": "5s", "out": next(folders)} | keys
        results = cellbench.run(file, figures=False, **keys)
        assert may_fail or results.failures["error"].tolist() == []
        return results

    return run


@pytest.fixture
def one_run(run):
    """The row and the time series of the flow under test, in an experiment of one run."""

    def one_run(toml="", **keys):
        results = run(toml, **{"algorithms": "cubic"} | keys)
        [row] = results.runs[results.runs["flow"] == 0].itertuples()
        series = results.series(row.run)
        return row, series[series["flow"] == 0].set_index("time_s")

    return one_run


@pytest.fixture
def command(here):
    """Runs the real command. A report gets its figures only on request, since they take seconds."""

    def command(*arguments, figures=False, **options):
        if not figures and arguments[0] in ("run", "report"):
            arguments = (*arguments, "--no-figures")
        return subprocess.run([COMMAND, *arguments], capture_output=True, text=True, **options)

    return command


@pytest.fixture
def refusal(here, monkeypatch, capsys):
    """Runs the command in this process, which is seconds quicker, and expects it to exit with 2."""

    def refusal(*arguments):
        monkeypatch.setattr(sys, "argv", ["cellbench", *arguments])
        monkeypatch.setattr(signal, "signal", lambda *_: None)  # the handlers are pytest's
        with pytest.raises(SystemExit) as ended:
            main()
        said = capsys.readouterr()
        assert (ended.value.code, said.out) == (2, ""), said.err
        return said.err

    return refusal


@pytest.fixture
def trace_file(here):
    """Writes a trace in cellbench's own format. Each series is a dict from end in ms to value."""

    def trace_file(mbps=None, down=None, up=None):
        def channel(series):
            return {
                name: {"ends_ms": list(steps), "values": list(steps.values())}
                for name, steps in (series or {}).items()
            }

        rate_bps = {end: rate * 1e6 for end, rate in (mbps or {1: 12}).items()}
        down = channel({"rate_bps": rate_bps} | (down or {}))
        (here / "trace.json").write_text(
            json.dumps({"cellbench_trace": 1, "down": down, "up": channel(up)})
        )
        return "trace.json"

    return trace_file


@pytest.fixture
def public_traces(monkeypatch):
    """The folder of other people's traces, with its mirror in use."""
    folder = TEST_DATA / "traces"
    if not (folder / "mirror").is_dir():
        pytest.skip("no public traces: name their folder in CELLBENCH_TEST_DATA")
    monkeypatch.setenv("CELLBENCH_MIRROR", str(folder / "mirror"))
    return folder


@pytest.fixture
def edited_copy(here):
    """Writes a built-in algorithm to a file of its own, with one piece of its text replaced."""

    def edited_copy(base, name, old, new):
        code = catalog()[base].code(GUEST.kernel_source)
        assert code.count(old) == 1, f"{old!r} must stand exactly once in {base}"
        (here / f"{name}.c").write_text(code.replace(old, new))
        return f"{name}.c"

    return edited_copy
