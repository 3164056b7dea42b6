"""An option for reading a file is used or refused, and never ignored."""

from pathlib import Path

import pytest

from cellbench.support.errors import BadInput
from cellbench.traces.library import Lookup, find_traces

WHOLE_RATES = "6\n6\n24\n24\n"
RISING = "".join(f"{ms}\n" for ms in range(1, 101))
NAMED = "time_ms,rate_kbps\n0,9\n1000,1500\n"
SABRE = '[{"duration_ms": 1000, "bandwidth_kbps": 1500}]'


def test_whole_numbers_are_rates_if_their_units_are_given(read):
    assert read(WHOLE_RATES, "@rate-unit=Mbit/s@time-unit=1s").mean_mbps == 15
    assert read(WHOLE_RATES, rate_unit="Mbit/s", time_unit="1s").mean_mbps == 15
    assert read(RISING, "@rate-unit=Mbit/s@time-unit=1s").mean_mbps == 50.5


def test_units_for_many_files_leave_a_mahimahi_trace_alone_and_say_so(read):
    trace = read(RISING, rate_unit="Mbit/s", time_unit="1s")
    assert trace.mean_mbps == 12
    assert sum("is not used" in note for note in trace.notes) == 2
    with pytest.raises(BadInput, match="a Mahimahi trace or a constant rate"):
        read("1\n1\n", rate_unit="Mbit/s", time_unit="1s")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (WHOLE_RATES, "@rate-unit=Mbit/s"),
        (RISING, "@time-unit=us"),
        (RISING, "@column=a"),
        (RISING, "@where=a=b"),
        (NAMED, "@rate-unit=Mbit/s"),
        (NAMED, "@time-unit=s"),
        (NAMED, "@session=1"),
        (NAMED, "@where=nothing"),
        ("0 1\n1 1\n", "@time-unit=s@time-unit=ms"),
        ("duration_s,mbps\n1,1\n", "@time-unit=ms"),
        ("time,mbps\n09:00:00,1\n09:00:01,1\n", "@time-unit=ms"),
        ("1,Mbits/sec\n1,Mbits/sec\n", "@rate-unit=kbit/s"),
        (SABRE, "@rate-unit=Mbit/s"),
        (SABRE, "@time-column=duration_ms"),
    ],
    ids=lambda each: repr(each[:24]),
)
def test_an_option_that_cannot_be_used_is_refused(read, text, options):
    with pytest.raises(BadInput, match="@"):
        read(text, options)


@pytest.mark.parametrize("name", ["12Mbit/s@time-unit=1s", "stationary@rate-unit=kbit/s"])
def test_only_files_take_options_for_reading(one, name):
    with pytest.raises(BadInput, match="cannot be used"):
        one(name)


@pytest.mark.parametrize("text", [NAMED, SABRE])
def test_a_unit_that_agrees_with_the_files_is_accepted(read, text):
    assert read(text, "@rate-unit=kbit/s@time-unit=ms").mean_mbps == 1.5


def test_the_rows_of_a_mets_log_may_have_another_length(read):
    assert read("1,Mbits/sec\n1,Mbits/sec\n", "@time-unit=100ms").duration_ms == 200


def test_a_folders_option_is_for_the_files_that_can_use_it(tmp_path):
    (tmp_path / "logs").mkdir()
    for name, text in {"a": RISING, "b": NAMED, "c": "0 1\n1 8\n"}.items():
        (tmp_path / "logs" / name).write_text(text)
    traces = find_traces("logs@rate-unit=MB/s", Lookup())
    assert [trace.mean_mbps for trace in traces] == [12, 1.5, 64]
    with pytest.raises(BadInput, match="none of its files has a use for @session=1"):
        find_traces("logs@session=1", Lookup())


@pytest.mark.parametrize(
    ("heading", "options", "delays_ms"),
    [
        ("", "@time-unit=1ms", [10, 30, 10]),
        ("", "@time-unit=2ms", [10, 10, 30]),
        ("delay_us\n", "@time-unit=1ms", [0.01, 0.03, 0.01]),
        ("# one-way delay (s)\n", "@time-unit=1ms", [10_000, 30_000, 10_000]),
        ("rtt_ms\n", "", [5, 5, 5]),
    ],
)
def test_a_delay_file_takes_its_units(one, heading, options, delays_ms):
    Path("delays").write_text(f"{heading}10\n30\n")
    trace = one(f"12Mbit/s@delay=delays{options}")
    assert trace.down.delay_ms.each_ms(0, 3).tolist() == pytest.approx(delays_ms)


@pytest.mark.parametrize(("heading", "options"), [("", "@time-unit=us"), ("delay (ticks)\n", "")])
def test_a_delay_files_unclear_unit_is_refused(one, heading, options):
    Path("delays").write_text(f"{heading}10\n30\n")
    with pytest.raises(BadInput, match="unit"):
        one(f"12Mbit/s@delay=delays{options}")


def test_a_time_unit_after_the_delays_is_the_traces_only_if_that_needs_it(read):
    Path("delays").write_text("10\n30\n")

    def periods_ms(text, options):
        trace = read(text, options)
        return trace.duration_ms, trace.down.delay_ms.period_ms

    assert periods_ms(NAMED, "@delay=delays@time-unit=1ms") == (1000, 2)
    assert periods_ms("0 1\n500 1\n", "@delay=delays@time-unit=ms") == (500, 20)
    assert periods_ms("0 1\n1 1\n", "@time-unit=s@delay=delays@time-unit=1ms") == (1000, 2)
    with pytest.raises(BadInput, match="for this file or for the delays"):
        read("0 1\n1 1\n", "@delay=delays@time-unit=1ms")
