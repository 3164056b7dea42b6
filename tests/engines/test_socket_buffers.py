"""socket_buffers = "linux" has the limits of a stock Linux, and "auto" has far higher ones."""

import pytest

from cellbench.support.errors import BadInput


def test_stock_buffers_cap_the_queue_that_cubic_builds(run):
    """A sender can have at most 4 MiB unacknowledged, which is 336 ms at 100 Mbit/s."""
    keys = {"algorithms": "cubic", "traces": "100Mbit/s", "buffer": "20MB", "duration": "30s"}
    runs = run(socket_buffers=["linux", "auto"], **keys).runs.set_index("socket_buffers")
    stock_ms, auto_ms = runs.loc[["linux", "auto"], "queue_delay_p95_ms"]
    assert 150 < stock_ms < 336 < auto_ms


def test_a_stock_limit_holds_on_both_engines(run, each_engine):
    [row] = run(algorithms="cubic", socket_buffers="Linux", engine=each_engine).runs.itertuples()
    assert (row.socket_buffers, row.throughput_mbps > 11) == ("linux", True)


def test_a_wrong_word_is_answered_with_the_right_ones(plan):
    with pytest.raises(BadInput, match=r'"auto".*"linux"'):
        plan(socket_buffers="stock")
