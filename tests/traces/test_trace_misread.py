"""Each file of fixtures/misread gives the duration and the mean that are listed for it."""

import csv
import re
from pathlib import Path

import pytest

from cellbench.support.errors import BadInput

FOLDER = Path(__file__).parents[1] / "fixtures" / "misread"
ROWS = list(
    csv.DictReader((FOLDER / "EXPECTED.tsv").read_text("utf-8").splitlines(), delimiter="\t")
)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["trace"])
def test_a_file_is_read_rightly_or_refused_for_the_right_reason(one, row):
    try:
        trace = one(row["trace"], folder=FOLDER)
    except BadInput as error:
        if not row["or_refused_naming"]:
            raise
        assert re.search(row["or_refused_naming"], str(error).removeprefix(row["trace"]))
        return
    assert row["mean_mbps"], "it must be refused"
    assert trace.mean_mbps == pytest.approx(float(row["mean_mbps"]), rel=0.03)
    if row["duration_s"]:
        assert trace.duration_ms / 1000 == pytest.approx(float(row["duration_s"]), rel=0.03)


@pytest.mark.parametrize(
    ("name", "mean_mbps"),
    [
        ("direction-rows.csv", 100),
        ("fetch-time.csv", 25),
        ("event-rows.csv", 30),
        ("zone-name.csv", 20),
        ("nuttcp.out", 70),
        ("download.flent.gz", 20),
        ("upload-taken.csv@rate-unit=Mbit/s", 110),
        ("capitals.csv@rate-unit=Mbit/s", 20),
        ("mixed-encodings.csv@time-unit=us", 12),
    ],
)
def test_a_file_that_might_be_refused_can_be_read(one, name, mean_mbps):
    assert one(name, folder=FOLDER).mean_mbps == pytest.approx(mean_mbps)
