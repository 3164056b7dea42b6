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
