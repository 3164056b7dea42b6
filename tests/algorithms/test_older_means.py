"""A part of fidelity/older_means.py: every algorithm, on each kind of row."""

import runpy
from pathlib import Path

import pytest

compare = runpy.run_path(str(Path(__file__).parents[2] / "fidelity/older_means.py"))
# docs/fidelity.md says what was found.
KNOWN_MISSES = {("mahimahi/Verizon-LTE-short", "bbr2plus"): {"queue_delay_mean_ms"}}


@pytest.mark.parametrize(
    "kind",
    [
        {"traces": "12Mbit/s"},
        {"traces": "40Mbit/s", "loss": "5%"},
        {"traces": "mahimahi/Verizon-LTE-short"},
        {"buffer": "100KB", "against": "cubic", "algorithm": "bbr2"},
    ],
    ids=str,
)
@pytest.mark.guest
@pytest.mark.slow
def test_within_the_bounds_of_the_originals(kind, tmp_path):
    rows = [row for row in compare["read_originals"]() if kind.items() <= row.items()]
    assert rows
    for row, ours in zip(rows, compare["measure"](rows, tmp_path), strict=True):
        known = KNOWN_MISSES.get((row["traces"], row["algorithm"]), set())
        assert set(compare["misses"](row, ours)) <= known, (row, ours)


def test_a_metric_out_of_bounds_is_a_miss():
    """The first row is 11.57 Mbit/s and 746.6 ms, so 5% and 15% are 0.58 and 112."""
    row = compare["read_originals"]()[0]
    assert compare["misses"](row, {"goodput_mbps": 11.0, "queue_delay_mean_ms": 858}) == []
    assert len(compare["misses"](row, {"goodput_mbps": 10.98, "queue_delay_mean_ms": 859})) == 2
