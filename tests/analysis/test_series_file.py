"""A long time series is read in chunks, whose size must not show."""

from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from cellbench.analysis import series_file
from cellbench.analysis.over_time import coarsen

TWO_FLOWS = Path(__file__).parents[1] / "fixtures/format-1-flows/runs/57060d857f2b66c2"


@pytest.mark.parametrize("rows_per_chunk", [1, 7, 64])
@pytest.mark.parametrize("points", [1, 3, 11, 10_000])
def test_reading_in_chunks_is_coarsening_the_whole(monkeypatch, rows_per_chunk, points):
    monkeypatch.setattr(series_file, "ROWS_PER_CHUNK", rows_per_chunk)
    whole = pd.read_parquet(path := TWO_FLOWS / "series.parquet")
    assert whole["flow"].nunique() > 1
    coarse = series_file.read_coarsely(path, points)
    assert_frame_equal(coarse, coarsen(whole, points), check_exact=True)
