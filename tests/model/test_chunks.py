"""A run's milliseconds are worked through in chunks, whose size must not show in a result."""

import pytest
from pandas.testing import assert_frame_equal


@pytest.mark.parametrize("service", ["slots", "smooth"])
def test_a_result_does_not_depend_on_the_size_of_the_chunks(run, trace_file, monkeypatch, service):
    """Chunks of 37 ms end inside intervals, inside outages and inside the trace's pause."""
    trace = trace_file({700: 7, 900: 0, 1300: 19}, down={"delay_ms": {450: 10.4, 1000: 25}})
    keys = {"algorithms": "bbr", "traces": trace, "service": service, "duration": "3s"}
    keys |= {"outage": "20ms", "outage_gap": "300ms", "interval": "100ms"}
    whole = run(**keys)
    monkeypatch.setattr("cellbench.model.run.MS_PER_CHUNK", 37)
    chunked = run(**keys)
    [row] = chunked.runs.itertuples()
    assert row.random_drops > 0
    assert row.longest_outage_ms >= 200
    assert_frame_equal(chunked.runs, whole.runs, check_exact=True)
    assert_frame_equal(chunked.series(row.run), whole.series(row.run), check_exact=True)


@pytest.mark.parametrize("rows", [7, 130])
def test_a_series_does_not_depend_on_how_many_rows_are_held(run, monkeypatch, rows):
    """Each flow has 60 rows, so a chunk is a part of one flow, or two of the three."""
    toml = 'flow.web = {}\nflow.back.direction = "up"\nflow.noise.udp = "3Mbit/s"'
    keys = {"algorithms": "bbr", "traces": "4Mbit/s", "uplink": "1Mbit/s", "duration": "3s"}
    keys |= {"queue": "drophead", "buffer": "30p", "interval": "50ms"}
    whole = run(toml, **keys)
    for module in ("interval_sums", "time_series"):
        monkeypatch.setattr(f"cellbench.measure.{module}.ROWS_PER_CHUNK", rows)
    identity = whole.runs["run"][0]
    assert_frame_equal(run(toml, **keys).series(identity), whole.series(identity), check_exact=True)
