"""Long runs take bounded memory, a dry run foresees their files, and a limit loses no run."""

import errno
import json
import subprocess
import sys
import tracemalloc

import pytest
from processes import BIN
from pytest import approx

import cellbench
from cellbench.cli import main as cli
from cellbench.engines import execute
from cellbench.scheduling import footprint

KEYS = {"algorithms": "cubic", "duration": "2s"}


def failing_with(error):
    def write_time_series(*arguments):
        arguments[-1].write_text("half a file")
        raise error

    return write_time_series


def test_measuring_takes_no_more_memory_for_a_longer_run(run):
    """Both runs have several chunks of rows. One more number for each row would be 2.4 MB."""

    def peak_bytes(duration):
        peaks = []
        with pytest.MonkeyPatch.context() as patch:
            measure, write = execute.measure, execute.write_recordings

            def start_and_measure(*arguments):
                tracemalloc.start()
                return measure(*arguments)

            def write_and_stop(*arguments):
                write(*arguments)
                peaks.append(tracemalloc.get_traced_memory()[1])
                tracemalloc.stop()

            patch.setattr(execute, "measure", start_and_measure)
            patch.setattr(execute, "write_recordings", write_and_stop)
            run(algorithms="cubic", traces="100kbit/s", interval="1ms", duration=duration)
        return peaks[0]

    assert peak_bytes("400s") < peak_bytes("100s") + 1e6


@pytest.mark.parametrize(
    "keys",
    [
        {"traces": "100kbit/s", "duration": "5min", "interval": "5ms"},
        {"traces": "200Mbit/s", "duration": "20s"},
        {"traces": "50Mbit/s", "duration": "20s", "pcap": True, "flows": 10},
    ],
)
def test_the_temporary_files_are_foreseen(run, plan, monkeypatch, keys):
    sizes, write = [], execute.write_recordings

    def write_and_count(run, options, counters, root, out):
        write(run, options, counters, root, out)
        sizes.append(sum(file.lstat().st_size for file in root.iterdir()))

    monkeypatch.setattr(execute, "write_recordings", write_and_count)
    run(algorithms="cubic", **keys)
    [planned] = plan(algorithms="cubic", **keys).runs
    assert sizes == [approx(footprint.temporary_bytes(planned.run, planned.options), rel=0.2)]


def test_a_day_at_100_kbit_is_foreseen_to_take_under_500_mb(here):
    keys = ["--traces", "100kbit/s", "--algorithms", "cubic", "--duration", "24h"]
    expected = json.loads(
        subprocess.check_output([BIN / "cellbench", "run", *keys, "--dry-run", "--json"])
    )
    assert expected["temporary_bytes"] == approx(150e6, rel=0.1)
    assert 385e6 < expected["memory_bytes"] < 500e6


def test_a_run_keeps_its_metrics_if_memory_runs_out_for_its_series(run, here, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(execute, "write_time_series", failing_with(MemoryError))
        short = run(out=here / "out", **KEYS)
    [row] = short.runs.itertuples()
    assert not short.has_series(row.run)
    assert "keeps its metrics, but has no series.parquet" in capsys.readouterr().err
    again = run(out=here / "out", **KEYS)
    assert again.runs["goodput_mbps"][0] == row.goodput_mbps > 5
    assert len(again.series(row.run)) == 20


def test_a_run_is_stored_before_its_recordings_are_written(run, here, monkeypatch):
    """Nothing handles SystemExit, which here stands for a kill."""
    monkeypatch.setattr(execute, "write_time_series", failing_with(SystemExit))
    with pytest.raises(SystemExit):
        run(out=here / "out", size="100KB", **KEYS)
    results = cellbench.load(here / "out")
    assert results.runs["status"].tolist() == ["ok"]
    assert results.transfers()["bytes"].tolist() == [100_000]


@pytest.mark.parametrize(("limit", "use"), [("RLIMIT_AS", "VmSize:"), ("RLIMIT_DATA", "VmData:")])
@pytest.mark.guest
def test_a_memory_limit_gives_no_traceback(here, limit, use):
    """The limit is set once OpenBLAS is loaded, which would retry for ever.

    It strikes before pydantic's and Arrow's allocators start, which would abort.
    """
    script = f"""
import resource, scipy.special
from cellbench.cli.main import main
words = open("/proc/self/status").read().split()
most_bytes = int(words[words.index("{use}") + 1]) * 1024 + 5_000_000
resource.setrlimit(resource.{limit}, (most_bytes, most_bytes))
main()
"""
    command = [sys.executable, "-c", script, "run", "--traces", "12Mbit/s", "--duration", "2s"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert "Memory ran out" in done.stderr


def test_a_system_call_without_memory_is_reported_as_that(monkeypatch, caplog):
    """An import that lists a folder at the limit fails so, and not with a MemoryError."""

    def app(*arguments, **options):
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    monkeypatch.setattr(cli, "app", app)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    monkeypatch.setattr(sys, "argv", ["cellbench"])
    with pytest.raises(SystemExit, match="1"):
        cli.main()
    assert "Memory ran out" in caplog.text
