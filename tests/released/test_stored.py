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


@pytest.mark.guest
def test_what_misled_in_format_1_is_corrected_from_its_files(here):
    """A staggered pair, a link that dies under transfers, and one trace under two names."""
    folder = FIXTURES / "format-1-misleading"
    old, stored = cellbench.load(folder), pd.read_csv(folder / "fairness.csv")
    Path("t.down").write_text("1\n2\n4\n")
    Path("copy.down").write_text("1\n2\n4\n")
    Path("again.toml").write_text((folder / "experiment.toml").read_text())
    new = cellbench.run("again.toml", figures=False)
    assert old.fairness["jain_lifetime"].item() == approx(stored["jain"].item())
    for column in ("jain", "share_first"):
        assert old.fairness[column].item() == approx(new.fairness[column].item(), abs=0.01)
        assert old.fairness[column].item() != approx(stored[column].item(), abs=0.03)
    assert old.fairness["harm_first"].isna().all()  # a solo run has no time series
    columns = ["recordings", "completion_mean_s", "transfers_overdue", "runs_understating_delay"]
    pd.testing.assert_frame_equal(old.summary[columns], new.summary[columns], rtol=0.01)
    assert [each.basis for each in old.answers] == [each.basis for each in new.answers]


def test_a_trace_of_format_1_opens_whole():
    """A second of a recording through an emulated 12 Mbit/s down, 3 up and 40 ms."""
    [trace] = find_traces("trace-format-1.json", Lookup(FIXTURES))
    assert trace.duration_ms == 1000
    assert [way.rate_bps.mean for way in (trace.down, trace.up)] == approx([12e6, 3e6], rel=0.01)
    assert trace.down.delay_ms.mean + trace.up.delay_ms.mean == approx(41, abs=1)
    assert trace.down.loss_pct.mean == trace.up.loss_pct.mean == 0
