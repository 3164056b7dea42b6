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


def test_a_window_that_slots_keep_small_is_said_beside_the_answer(run):
    """57 packets in each round trip of 42 ms are 16 Mbit/s."""
    keys = {"algorithms": ["cubic", "reno"], "socket_buffers": "linux", "duration": "1s"}
    results = run(traces=["600Mbit/s", "700Mbit/s"], service=["slots", "smooth"], **keys)
    is_noted = results.runs["trace_note"].str.contains("far too low")
    assert is_noted.tolist() == (results.runs["throughput_mbps"] < 17).tolist()
    assert is_noted.sum() == 2
    assert "far too low" in (results.folder / "answer.txt").read_text()


def test_a_workload_is_warned_of_it_too_and_robustness_leaves_it_out(plan):
    workload = plan('[workload.w]\nclient = "true"', traces="1Gbit/s")
    assert any("far too low" in note for note in workload.notes)
    varied = plan(traces="1Gbit/s", algorithms="cubic", robustness=True)
    assert not any("far too low" in note for note in varied.notes)
    [stock] = [each for each in varied.variations if each["variation"] == "stock_sockets"]
    assert "from growing" in stock["reason"]
