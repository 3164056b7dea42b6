import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from cellbench.cli.trace import app
from cellbench.support.errors import BadInput
from cellbench.traces import catalog
from cellbench.traces.outages import outages
from cellbench.traces.synthesis.fitting import fit

ENDS_IN_SILENCE = "12Mbit/s:1s 0Mbit/s:3s"


def trace(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def times_ms(name):
    return [int(line) for line in Path(name).read_text().splitlines()]


def test_list_needs_no_download():
    shown = trace("list").stdout
    assert all(name in shown for name in [*catalog.recordings(), *catalog.group_names()])
    assert "nyc-2019/home1@window=120s..240s" in trace("list", "stationary").stdout


def test_show_gives_json_on_its_own_stream():
    Path("log").write_text("0 12\n1 12\n4 0\n")
    result = trace("show", "log", "--json")
    shown = json.loads(result.stdout)
    assert (shown["format"], shown["duration_s"], shown["mean_mbps"]) == ("time-rate", 4, 3)
    assert shown["outages"] == [{"start_s": 1, "end_s": 4}]
    assert "taken as Mbit/s" in result.stderr


def test_show_gives_a_list_for_a_group():
    shown = json.loads(trace("show", "stand-in/stationary@first=2", "--json").stdout)
    assert [each["synthetic"] for each in shown] == [True, True]


def test_show_plots_the_outage():
    *_, bottom, _ = trace("show", ENDS_IN_SILENCE).stdout.splitlines()
    columns = bottom.partition("|")[2]
    assert len(columns.rstrip()) == pytest.approx(len(columns) / 4, abs=1)


def test_show_reads_a_delay_file():
    Path("delay").write_text("10\n10\n40\n" * 100)
    shown = json.loads(trace("show", "delay", "--json").stdout)
    assert (shown["duration_s"], shown["mean_mbps"], shown["up"]["mean_delay_ms"]) == (3, None, 20)


def test_a_users_text_stays_text():
    name = r"[bold]$\nonsense$ :smile:"
    Path(name).write_text("1\n")
    assert name in trace("show", name, "--picture", "a.png").stdout
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_silence_survives_an_export():
    trace("convert", ENDS_IN_SILENCE, "out")
    assert times_ms("out") == [*range(2, 1001), 4000]


@pytest.mark.parametrize(
    "text", ["14.7Mbit/s", "50kbit/s", "1234567bit/s", "1Gbit/s", "1Mbit/s:20ms 0bit/s:7ms"]
)
def test_an_export_keeps_the_mean(one, text):
    trace("convert", text, "out.gz")
    assert one("out.gz").mean_mbps == pytest.approx(one(text).mean_mbps, 0.001)


def test_convert_sorts_cuts_and_scales():
    Path("in").write_text("4\n1\n3\n3\n2\n")
    trace("convert", "--sort", "in", "sorted")
    assert times_ms("sorted") == [1, 2, 3, 3, 4]
    trace("convert", "sorted", "out", "--window", "2ms..4ms", "--mean", "36Mbit/s")
    assert times_ms("out") == [1, 1, 1, 1, 2, 2]


def test_our_own_format_keeps_everything_and_mahimahis_says_what_it_drops(one):
    name = "stand-in/akamai/loss_based-good"
    trace("convert", name, "out.json.gz")
    before, after = one(name), one("out.json.gz")
    for label in ("group", "recording", "resolution", "synthetic", "shapes_uplink", "notes"):
        assert getattr(after, label) == getattr(before, label)
    for series in ("rate_bps", "delay_ms", "loss_pct"):
        assert getattr(after.up, series).checksum == getattr(before.up, series).checksum
    assert "the delay, the loss" in trace("convert", "out.json.gz", "out").stderr


def test_the_uplink_can_be_exported():
    Path("a.down").write_text("1\n")
    Path("a.up").write_text("4\n")
    trace("convert", "a.down", "out", "--uplink")
    assert times_ms("out") == [4]
    with pytest.raises(BadInput, match="would replace"):
        trace("convert", "a.down", "a.up")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["convert", "in", "in"], "would replace"),
        (["convert", "in@window=..1ms", "./in"], "would replace"),
        (["convert", "12Mbit/s@delay=in", "in"], "would replace"),
        (["fit", ".", "--out", "in"], "would replace"),
        (["generate", "in", "in"], "would replace"),
        (["convert", "in", "nowhere/out"], "Cannot write"),
        (["convert", "stand-in/akamai", "out"], "is 9 traces"),
        (["fetch", "nyc2019"], "Did you mean nyc-2019"),
        (["generate", "in", "out"], "not a model"),
    ],
)
def test_a_refused_command_writes_nothing(arguments, message):
    Path("in").write_text("1\n")
    with pytest.raises(BadInput, match=message):
        trace(*arguments)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("in", "1\n")]


def test_a_model_gives_back_mean_memory_and_outages(one):
    seconds = np.arange(601)
    mbps = np.where(seconds % 100 >= 95, 0, 20 + 10 * np.sin(seconds / 9))
    np.savetxt("log", np.c_[seconds, mbps])
    trace("fit", "log", "--out", "model.json")
    for out, seed in (("a.json", "1"), ("same.json", "1"), ("other.json", "2")):
        trace("generate", "model.json", out, "--seed", seed, "--duration", "600s")
    assert Path("a.json").read_text() == Path("same.json").read_text()
    drawn = one("a.json")
    assert drawn.synthetic and drawn.rate_bps.checksum != one("other.json").rate_bps.checksum
    assert sum(end - start for start, end in outages(drawn.rate_bps)) == 30_000
    compared = json.loads(trace("compare", "log", "a.json", "--json").stdout)
    assert compared["a.json"]["mean_mbps"] == pytest.approx(compared["log"]["mean_mbps"], 0.01)
    assert compared["a.json"]["autocorrelation_1s"] > 0.7
    assert compared["ks_distance"] < 0.05


def test_a_constant_rate_can_be_fitted(one):
    trace("fit", "12Mbit/s")
    trace("generate", "model.json", "out")
    assert one("out").mean_mbps == 12


def test_of_two_equal_fits_the_slow_part_has_the_longer_memory(one):
    random = np.random.RandomState(1)
    fitted = []
    for _ in range(100):
        rates = np.convolve(random.uniform(1, 20, 420), 0.8 ** np.arange(21), "valid")
        (part,) = fit([one(" ".join(f"{rate:.2f}Mbit/s:100ms" for rate in rates))])
        fitted.append((part.rate_bps.quick, part.rate_bps.slow))
    could_swap = [pair for pair in fitted if set(pair) <= {0.5, 0.7, 0.8, 0.9}]
    assert len(could_swap) > 10
    assert all(quick < slow for quick, slow in could_swap)


def test_compare_on_rates_worked_out_by_hand():
    shown = json.loads(trace("compare", ENDS_IN_SILENCE, "12Mbit/s", "--json").stdout)
    assert shown["ks_distance"] == 0.75
    assert shown[ENDS_IN_SILENCE]["outages_per_min"] == 15
    assert shown[ENDS_IN_SILENCE]["outage_pct"] == 75
