"""The table of traces, and the timelines that it opens."""

import shutil

import numpy as np
import pandas as pd
import pytest
from own_code import script, series_of
from pytest import approx
from reports import STEPS, TITLES, ran
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

import cellbench
from cellbench.report.page_parts import timelines
from cellbench.report.write import write_report

pytestmark = pytest.mark.guest


@pytest.fixture(scope="module")
def outage(tmp_path_factory):
    """Long enough for PROBE_RTT, with drops at the queue and timeouts."""
    keys = {"algorithms": ["bbr", "cubic"], "traces": "6Mbit/s:1s 0Mbit/s:2s 6Mbit/s:20s"}
    keys |= {"duration": "15s", "buffer": "20p", "interval": "20ms"}
    return ran(tmp_path_factory.mktemp("outage"), **keys, figures=False)


def copied(results, folder):
    return cellbench.load(shutil.copytree(results.folder, folder / "copy"))


def column(find, position):
    return [cell.text for cell in find(f".trace-table tbody tr > :nth-child({position})")]


def lanes(drawn):
    return {trace["name"]: trace for trace in drawn("data") if trace.get("yaxis") == "y3"}


def lines(drawn, name):
    traces = [each for each in drawn("data") if each.get("meta", {}).get("column") == name]
    return {each["meta"]["algorithm"]: each for each in traces if each["visible"] is True}


def test_the_table_changes_its_metric_and_shades_by_the_best_of_each_row(plain, opened):
    find = opened(plain)
    metric = Select(find(".metric")[0])
    labels = ["Mean queuing delay (× lowest mean)", "Throughput (× highest)"]
    assert [each.text for each in metric.options[:2]] == labels
    for label, name, behind in (
        ("Throughput (Mbit/s)", "throughput_mbps", 1 / plain.traces["throughput_norm"]),
        ("Mean queuing delay (ms)", "queue_delay_mean_ms", plain.traces["queue_delay_mean_norm"]),
    ):
        metric.select_by_visible_text(label)
        assert [float(cell.text) for cell in find(".cell")] == approx(plain.traces[name], rel=5e-3)
        shades = [f"shade-{each}" for each in np.digitize(behind, [1.01, 1.05, 1.25, 2, 5])]
        assert [cell.get_attribute("class").split()[1] for cell in find(".cell")] == shades
        assert len(set(shades)) > 2


def test_the_table_sorts_and_opens_a_timeline_by_keyboard(plain, opened, browser):
    find = opened(plain)
    Select(find(".metric")[0]).select_by_visible_text("Throughput (Mbit/s)")
    rising = (
        plain.traces.query("algorithm == 'bbr'").sort_values("throughput_mbps")["trace"].tolist()
    )
    heading = find(".trace-table thead button")[2]
    heading.send_keys(Keys.ENTER)
    assert column(find, 1) == rising != STEPS
    heading.send_keys(Keys.ENTER)
    assert column(find, 1) == rising[::-1]
    assert [each.text for each in find("[aria-sort=descending]")] == ["BBR"]
    find(".cell button")[0].send_keys(Keys.DOWN)
    ActionChains(browser).send_keys(Keys.RIGHT, Keys.ENTER).perform()
    WebDriverWait(browser, 60).until(lambda _: find("#charts .legend"))
    assert find("#timeline-title")[0].text == rising[1]
    assert Select(find("#focus")[0]).first_selected_option.text == "BBR"
    ActionChains(browser).send_keys(Keys.ESCAPE).perform()
    assert browser.switch_to.active_element == find(".cell button")[len(TITLES) + 1]


def test_failed_runs_are_marked_and_open_nothing(awkward, opened):
    find = opened(awkward)
    assert [cell.text for cell in find(".cell.failed")] == ["failed"] * 4
    assert (len(find(".cell button")), find(".cell.failed button")) == (8, [])


def test_each_cell_opens_the_series_of_the_repeat_that_it_names(plain, opened, timeline):
    find = opened(plain)
    for button, cell in zip(find(".cell button"), plain.traces.itertuples(), strict=True):
        drawn = timeline(button)
        repeat = int(find("#timeline-note")[0].text.split()[1]) - 1
        run = plain.where(trace=cell.trace, algorithm=cell.algorithm, repeat=repeat).runs.iloc[0]
        assert f"Seed {run['seed']}, " in find("#timeline-note")[0].text
        series = plain.series(run["run"])
        for name in ("throughput_mbps", "queue_delay_ms"):
            line = lines(drawn, name)[cell.algorithm]
            assert line["x"][1:] == approx(series["time_s"])
            assert np.array(line["y"][1:], float) == approx(series[name], rel=5e-3, nan_ok=True)


def test_a_probe_is_among_the_internals_with_its_exact_values(run, opened, browser, timeline):
    file = script("mine", 'return {"probe_level": -1234567 + seen.sent, "probe_flat": 0}')
    results = run(algorithms=[file, "cubic"])
    find = opened(results)
    drawn = timeline(find(".cell button")[0])
    menu = Select(find("#internal")[0])
    offered = [each.text for each in menu.options]
    assert offered[:3] == ["none", "probe_level", "probe_flat"]
    assert "Slow-start threshold (packets)" in offered
    menu.select_by_visible_text("probe_level")
    WebDriverWait(browser, 60).until(lambda _: drawn("layout.yaxis3.range[0]") < -1234567)
    [(algorithm, line)] = lines(drawn, "probe_level").items()
    assert (algorithm, line["y"]) == ("mine", series_of(results, "mine")["probe_level"].tolist())
    assert drawn("layout.yaxis3.range[1]") == 0
    assert "probe_level" in [each.text for each in find("#charts .annotation-text")]


def test_dragging_zooms_all_panels_and_the_controls_keep_the_zoom(
    outage, opened, browser, timeline
):
    find = opened(outage)
    drawn = timeline(find(".cell button")[0])
    series = outage.series(outage.runs["run"][0])
    mbps = series["throughput_mbps"].to_numpy()
    assert find("#charts .annotation-text")[0].text == "Throughput (Mbit/s) over 0.1 s"
    means = mbps.reshape(-1, 5).mean(axis=1)
    assert lines(drawn, "throughput_mbps")["bbr"]["y"][1:] == approx(means, rel=0.01)
    whole_ms = drawn("layout.yaxis2.range[1]")
    area = find("#charts .nsewdrag")[0]
    fifth = area.rect["width"] // 5
    ActionChains(browser).move_to_element(area).click_and_hold().move_by_offset(
        fifth, 0
    ).release().perform()
    WebDriverWait(browser, 60).until(lambda _: drawn("layout?.yaxis2.range[1]") < whole_ms / 5)
    assert drawn("layout.xaxis.range") == approx([7.5, 10.5], abs=0.1)
    assert {each.get("xaxis", "x") for each in drawn("data")} == {"x"}

    Select(find("#internal")[0]).select_by_value("cwnd")
    find("#logarithmic")[0].click()
    assert lines(drawn, "cwnd")["bbr"]["y"] == series["cwnd"].tolist()
    assert lines(drawn, "throughput_mbps")["bbr"]["y"][1:] == approx(mbps, rel=5e-3)
    assert drawn("layout.yaxis2.type") == "log"
    assert drawn("layout.xaxis.range") == approx([7.5, 10.5], abs=0.1)
    find("#whole-run")[0].click()
    WebDriverWait(browser, 60).until(lambda _: drawn("layout.xaxis.range") == [0, 15])


@pytest.mark.parametrize("points", [3000, 5])
def test_no_state_or_event_is_lost_when_steps_are_joined(
    outage, points, opened, timeline, tmp_path, monkeypatch
):
    monkeypatch.setattr(timelines, "FEWEST_POINTS", points)
    monkeypatch.setattr(timelines, "MOST_POINTS", points)
    write_report(results := copied(outage, tmp_path), figures=False)
    shown = lanes(timeline(opened(results)(".cell button")[0]))
    series, step_s = outage.series(outage.runs["run"][0]), max(15 / points, 0.02)
    for name in ("Drops", "Retransmissions", "Timeouts"):
        assert sum(shown.pop(name)["customdata"]) == series[name.lower()].sum() > 0
    assert {"STARTUP", "UP", "PROBE_RTT", "TCP: recovery", "TCP: loss"} <= shown.keys()
    for name, lane in shown.items():
        is_in = (series[["mode", "phase", "tcp_state"]] == name.removeprefix("TCP: ")).any(axis=1)
        steps = set(np.ceil((series["time_s"][is_in] / step_s).round(6)))
        spans = (np.array(lane["x"], float).reshape(-1, 3)[:, :2] / step_s).round().astype(int)
        assert {step for first, last in spans for step in range(first + 1, last + 1)} == steps


def test_an_older_series_says_that_it_has_no_drops_or_timeouts(outage, opened, timeline, tmp_path):
    results = copied(outage, tmp_path)
    for file in results.folder.glob("runs/*/series.parquet"):
        pd.read_parquet(file).drop(columns=["drops", "timeouts"]).to_parquet(file)
    write_report(results, figures=False)
    find = opened(results)
    shown = lanes(timeline(find(".cell button")[0]))
    assert {"Drops", "Retransmissions", "Timeouts"} & shown.keys() == {"Retransmissions"}
    assert "Not recorded for this run: drops, timeouts." in find("#timeline-caution")[0].text


def test_the_worst_trace_opens_with_its_rival_in_its_worst_repeat(tmp_path, opened, timeline):
    keys = {
        "algorithms": ["cubic", "vegas"],
        "traces": ["2Mbit/s:1s 1Mbit/s:1s", "90Mbit/s:1s 5Mbit/s:2s"],
    }
    keys |= {"objective": "min queue_delay_mean_ms", "repeats": 3, "loss": "0.01%"}
    results = ran(tmp_path, **keys, figures=False)
    find, [answer] = opened(results), results.answers
    drawn = timeline(find(".worst")[0])
    assert find("#timeline-title")[0].text == answer.worst.trace
    assert find("#timeline-why")[0].text in answer.sentences
    assert list(lines(drawn, "throughput_mbps")) == ["cubic", "vegas"]
    runs = results.where(trace=answer.worst.trace).runs
    mbps = runs.pivot(index="repeat", columns="algorithm", values="throughput_mbps")
    worst = (mbps["vegas"] - mbps["cubic"]).idxmin()
    assert find("#timeline-note")[0].text.startswith(f"Repeat {worst + 1} of 3, where")


def test_an_unfinished_transfer_is_shown_as_a_lower_bound_and_never_as_the_best(tmp_path, opened):
    keys = {"algorithms": ["cubic", "bbr"], "traces": "6Mbit/s", "size": "20MB", "duration": "2s"}
    find = opened(ran(tmp_path, **keys, figures=False))
    assert [cell.text[0] for cell in find(".cell.shade-None")] == ["≥", "≥"]
    assert find("#plot .ytitle")[0].text == "Mean completion time, at least (s)"
