"""A trace that is saved as CSV reads back as the same trace."""

from dataclasses import replace
from pathlib import Path

import pytest

from cellbench.support.errors import BadInput
from cellbench.traces.formats import rates_csv
from cellbench.traces.model import Channel, Steps
from cellbench.traces.saving import save


def test_the_file_has_times_and_rates(one):
    (said,) = save(one("12Mbit/s:1125ms 0Mbit/s:1s"), Path("out.csv"))
    assert said == "Wrote out.csv as a table of times and rates."
    expected = "start_time_s,end_time_s,rate_bps\n0,1.125,12000000\n1.125,2.125,0\n"
    assert Path("out.csv").read_text() == expected


@pytest.mark.parametrize("name", ["out.csv", "OUT.CSV", "out.csv.gz"])
@pytest.mark.parametrize(
    "text", ["1\n", "0\n3\n3\n1250\n", "0 1\n0.7 0.123456789\n1.125 0\n86400 7.1\n"]
)
def test_the_rates_come_back_bit_for_bit(read, one, text, name):
    trace = read(text)
    save(trace, Path(name))
    assert one(name).rate_bps.checksum == trace.rate_bps.checksum


def test_the_uplink_the_delays_and_the_losses_come_back(one):
    trace = one("12Mbit/s:1s 6Mbit/s:1s")
    down = Channel(trace.rate_bps, Steps.of([300, 2000], [20, 35.5]), Steps.constant(0.5))
    up = Channel(Steps.of([1500, 2000], [1e6, 0]), Steps.constant(9), Steps.of([7, 2000], [1, 0]))
    assert len(save(replace(trace, down=down, up=up), Path("out.csv"))) == 1
    back = one("out.csv")
    for saved, found in ((down, back.down), (up, back.up)):
        for name in ("rate_bps", "delay_ms", "loss_pct"):
            steps = getattr(saved, name)
            assert (getattr(found, name).each_ms(0, 5000) == steps.each_ms(0, 5000)).all()


def test_a_series_that_loops_on_its_own_is_said_to_be_left_out(one):
    Path("delays").write_text("10\n30\n")
    notes = save(one("12Mbit/s:1s@delay=delays"), Path("out.csv"))
    assert "Left out: the delay." in notes[-1]
    assert one("out.csv").down.delay_ms is None


def test_a_table_that_could_not_be_read_back_is_not_written(read, monkeypatch):
    monkeypatch.setattr(rates_csv, "MAX_ROWS", 3)
    with pytest.raises(BadInput, match="@step"):
        save(read("2\n4\n"), Path("out.csv"))
    assert not Path("out.csv").exists()
