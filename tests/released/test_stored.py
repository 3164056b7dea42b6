"""What version 0.1 stored, which every later version must open whole. Never edit the fixtures."""

from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import cellbench
from cellbench.results.tables import write_csv
from cellbench.traces.library import Lookup, find_traces

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("name", ["runs", "summary", "fairness", "expectations"])
def test_each_table_of_format_1_keeps_its_columns_and_values(name, tmp_path):
    folder = FIXTURES / "format-1-flows"
    write_csv(getattr(cellbench.load(folder), name), tmp_path / "now.csv")
    then, now = pd.read_csv(folder / f"{name}.csv"), pd.read_csv(tmp_path / "now.csv")
    assert len(then) >= 2
    pd.testing.assert_frame_equal(now[then.columns], then)


def test_the_series_and_transfers_of_format_1_open():
    results = cellbench.load(FIXTURES / "format-1-flows")
    assert results.series(results.runs["run"][0])["time_s"].tolist() == [1, 2, 1, 2]
    assert results.transfers()["bytes"].tolist() == [100_000] * 4


def test_a_trace_of_format_1_opens_whole():
    """A second of a recording through an emulated 12 Mbit/s down, 3 up and 40 ms."""
    [trace] = find_traces("trace-format-1.json", Lookup(FIXTURES))
    assert trace.duration_ms == 1000
    assert [way.rate_bps.mean for way in (trace.down, trace.up)] == approx([12e6, 3e6], rel=0.01)
    assert trace.down.delay_ms.mean + trace.up.delay_ms.mean == approx(41, abs=1)
    assert trace.down.loss_pct.mean == trace.up.loss_pct.mean == 0
