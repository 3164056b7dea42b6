"""The page in a real browser, and the files beside it, from real runs."""

import csv
import json
import re
import shutil
import warnings
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image
from pytest import approx
from scipy import stats
from selenium import webdriver
from selenium.webdriver.support.select import Select

import cellbench
from cellbench.report.console import show_results
from cellbench.report.figures.text import literal
from cellbench.report.latex import escaped
from cellbench.report.write import write_report

pytestmark = pytest.mark.guest
STEPS = ["12Mbit/s:1s 4Mbit/s:1s", "6Mbit/s:2s 9Mbit/s:1s", "8Mbit/s:1s 5Mbit/s:2s"]
TITLES = {"CUBIC": "cubic", "BBR": "bbr", "Reno": "reno", "Vegas": "vegas"}
VARIANT = "=[red]$x_1$ 5% <script>網Я"
TRACE = "=<script>alert(1)<!-- $\\frac$ 100% [red] 網.down"


def ran(folder, **table):
    (folder / "e.toml").write_text(tomli_w.dumps({"duration": "4s"} | table), "utf-8")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # such as of a missing glyph
        return cellbench.run(folder / "e.toml", out=folder / "out")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    keys = {"algorithms": list(TITLES.values()), "traces": STEPS, "loss": "0.2%", "repeats": 2}
    return ran(tmp_path_factory.mktemp("plain"), **keys)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A sweep against another flow, with awkward names and an algorithm that cannot run."""
    folder = tmp_path_factory.mktemp("awkward")
    (folder / TRACE).write_text("1\n")
    (folder / "idle.c").write_text('#include <linux/module.h>\nMODULE_LICENSE("GPL");\n')
    keys = {"algorithms": [VARIANT, "bbr2", "idle.c"], "variant": {VARIANT: {"base": "reno"}}}
    keys |= {"traces": TRACE, "against": "cubic", "duration": "2s"}
    return ran(folder, **keys, buffer=["20KB", "1MB"], loss=["0%", "2%"])


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for argument in ("--headless=new", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver = shutil.which("chromedriver")
    assert driver, "Install chromium and chromium-driver."
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        offline = {"offline": True, "latency": 0, "downloadThroughput": 0, "uploadThroughput": 0}
        browser.execute_cdp_cmd("Network.emulateNetworkConditions", offline)
        yield browser


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report away from its folder, as if mailed. It must fetch and log nothing."""
    page = tmp_path / "mailed.html"

    def opened(results, width=1200):
        shutil.copy(results.folder / "report.html", page)
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.get_log("performance")
        browser.get(page.as_uri())
        return lambda selector: browser.find_elements("css selector", selector)

    yield opened
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = {e["params"]["request"]["url"] for e in events if e["method"].endswith("WillBeSent")}
    assert {url for url in asked if not url.startswith("data:")} == {page.as_uri()}


def sections(find):
    return [section.get_attribute("id") for section in find("section")]


def test_the_controls_work(plain, opened, browser):
    find = opened(plain)
    assert sections(find) == ["answer", "trade-off", "timelines", "checks"]
    assert (len(find("#charts .line")), len(find("#charts .capacity"))) == (8, 1)

    scenes = Select(find("#scene")[0])
    assert [option.text for option in scenes.options] == STEPS
    scenes.select_by_index(1)
    Select(find("#internal")[0]).select_by_value("cwnd")
    find("#keys input")[0].click()
    assert find("#charts .title")[2].text == "Congestion window (packets)"
    assert len(find("#charts .line")) == 9

    browser.execute_script("document.getElementById('charts').scrollIntoView()")
    webdriver.ActionChains(browser).move_to_element(find("#charts svg")[0]).perform()
    time_s = float(find("#readout th")[0].text.split()[1])
    name, *values, state = (cell.text for cell in find("#readout tr:nth-child(2) td"))
    run = plain.where(trace=STEPS[1], algorithm="bbr", repeat=0).runs["run"].item()
    row = plain.series(run).set_index("time_s").loc[time_s]
    assert (name, state) == ("BBR", row["phase"] if row["mode"] == "PROBE_BW" else row["mode"])
    expected = row[["throughput_mbps", "queue_delay_ms", "cwnd"]].tolist()
    assert list(map(float, values)) == approx(expected, rel=1e-3)

    linear = find("#charts .line")[3].get_attribute("d")
    find("#logarithmic")[0].click()
    assert find("#charts .line")[3].get_attribute("d") != linear

    find("[data-scene]")[0].click()
    assert scenes.first_selected_option.text == STEPS[0]


@pytest.mark.parametrize("name", ["plain", "awkward"])
def test_it_fits_a_phone_and_every_link_leads_somewhere(name, request, opened, browser):
    find = opened(request.getfixturevalue(name), width=360)
    browser.execute_script("for (const each of document.querySelectorAll('details')) each.open = 1")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    assert all(image.get_property("naturalWidth") for image in find("img"))
    assert all(len(find(link.get_dom_attribute("href"))) == 1 for link in find("a"))


def test_every_number_in_the_answer_follows_from_the_tables(plain, opened):
    traces = pd.read_csv(plain.folder / "traces.csv")
    summary = pd.read_csv(plain.folder / "summary.csv", index_col="algorithm")
    fast, quick = "throughput_norm", "queue_delay_mean_norm"

    def change(column, name, other):
        """Student's interval: with three recordings, the bootstrap never reaches further."""
        a, b = (traces.query("algorithm == @each")[column].to_numpy() for each in (name, other))
        ratio = summary[column][name] / summary[column][other]
        margin = stats.t.ppf(0.975, 2) * stats.sem(a / a.mean() - b / b.mean())
        return [100 * abs(ratio - 1), *(100 * (ratio * np.exp([-margin, margin]) - 1))]

    def lead(column, absolute, order):
        best = summary[column][order[0]]
        rival = next(name for name in order if abs(best / summary[column][name] - 1) >= 0.01)
        return [summary[absolute][order[0]], *change(column, order[0], rival)]

    fastest, quickest = summary[fast].sort_values().index[::-1], summary[quick].sort_values().index
    near = next(name for name in quickest if summary[fast][name] >= 0.95 * summary[fast].max())
    other = quickest[0] if near == fastest[0] else near
    expected = lead(fast, "throughput_mbps", fastest) + lead(quick, "queue_delay_mean_ms", quickest)
    expected += change(quick, other, fastest[0]) + change(fast, other, fastest[0])

    find = opened(plain)
    text = " ".join(item.text for item in find("#answer article li"))
    text = re.sub(r"95% interval|under 1%|Within 5%|,", "", text).replace("−", "-")
    shown = re.findall(r"[-+]?\d+(?:\.\d+)?", text)
    assert len(shown) == len(expected) == 14
    for words, value in zip(shown, expected, strict=True):
        assert float(words) == round(value, len(words.partition(".")[2])), text
    leaders = [TITLES[item.text.split()[0]] for item in find("#answer article li")[:2]]
    assert leaders == [fastest[0], quickest[0]]
    assert "over 3 recordings" in find("#answer article")[0].text

    for row in find(".beside tbody tr"):
        title, *cells = row.text.split()
        absolute = ["throughput_mbps", "queue_delay_mean_ms", "queue_delay_p95_ms"]
        in_table = summary.loc[TITLES[title], [*absolute, "retransmit_pct", fast, quick]]
        assert list(map(float, cells)) == approx(in_table.tolist(), rel=5e-3, abs=5e-4)


def test_a_sceptic_finds_the_sources_and_the_command(plain, opened, command):
    checks = opened(plain)("#checks")[0].text
    index = plain.index
    facts = [index["kernel"]["id"], index["kernel"]["version"], *map(str, plain.runs["seed"])]
    checksums = {name: index["traces"][name]["content_checksum"] for name in STEPS}
    facts += [f"{name} steps exact no yes {checksum}" for name, checksum in checksums.items()]
    assert [fact for fact in facts if fact not in checks] == []
    again = re.search(r"cellbench (run .*)", checks)[1].split()
    assert command(*again).returncode == 0
    assert Path(again[-1], "runs.csv").read_text() == (plain.folder / "runs.csv").read_text()


def test_failures_come_first_and_sections_follow_the_experiment(awkward, opened):
    find = opened(awkward)
    assert sections(find) == ["answer", "sweeps", "trade-off", "fairness", "timelines", "checks"]
    assert "4 runs" in find("main > :first-child")[0].text
    assert find("#checks")[0].text.count("no congestion control idle is registered") == 4
    find(".settings summary")[0].click()
    assert "No run was completed by idle." in find(".settings details")[0].text
    jain = pd.read_csv(awkward.folder / "fairness.csv")["jain"]
    pairs = awkward.runs.dropna(subset="goodput_mbps")["goodput_mbps"].to_numpy().reshape(-1, 2)
    assert jain.tolist() == approx([(a + b) ** 2 / (2 * (a * a + b * b)) for a, b in pairs])


def test_a_missed_expectation_is_named_above_the_answer(tmp_path, opened):
    expect = {"met": {"column": "capacity_mbps", "near": 12, "within": 0.1}}
    expect["missed"] = {"column": "capacity_mbps", "above": 13, "claim": "<b>more</b>"}
    keys = {"algorithms": "cubic", "traces": "12Mbit/s", "duration": "1s", "interval": "off"}
    find = opened(ran(tmp_path, **keys, expect=expect))
    assert find(".alert")[0].text.startswith("Not held: 1 of 2 expectations.")
    assert len(find("#expectations tbody tr")) == 2
    cells = [cell.text for cell in find("#expectations tr.bad td")]
    assert (cells[:2], cells[-2:]) == (["missed", "<b>more</b>"], ["12.032", "no"])


def test_harm_transfers_and_video_each_get_their_section(tmp_path, opened):
    cases = {
        "harm": {"against": "cubic", "harm": True},
        "web": {"size": "100KB", "transfers": 3, "warm_up": "100ms"},
        "video": {"video": "1Mbit/s 4Mbit/s"},
    }
    results = ran(tmp_path, algorithms=["reno", "bbr"], traces="12Mbit/s", case=cases)
    find = opened(results)
    assert sections(find)[2:5] == ["fairness", "completion", "video"]

    def first_row(section):
        names = [cell.text.split("\n")[0] for cell in find(f"#{section} th")]
        return dict(zip(names, (cell.text for cell in find(f"#{section} td")), strict=False))

    rival = results.where(case="harm", algorithm="reno").runs.iloc[1]
    harm = 1 - rival["goodput_mbps"] / rival["goodput_alone_mbps"]
    assert float(first_row("fairness")["Harm to against"]) == approx(harm, abs=5e-4)
    times_s = results.where(case="web", algorithm="reno").transfers()["completion_s"]
    assert len(times_s) == 2  # the first began in the warm-up
    assert float(first_row("completion")["Mean completion time"]) == approx(
        times_s.mean(), abs=5e-4
    )
    mbps = results.where(case="video", algorithm="reno").runs["video_mbps"].item()
    assert float(first_row("video")["Video bitrate"]) == approx(mbps, abs=5e-3)
    assert [len(find(f"#{name} img")) for name in ("fairness", "completion")] == [2, 1]


def test_names_stay_text_on_the_page_and_in_a_cell(awkward, opened):
    find = opened(awkward)
    assert len(find("script")) == 2
    assert find("#keys label")[0].text == VARIANT
    assert find("#scene option")[0].text.startswith(TRACE)
    assert VARIANT in find("#fairness")[0].text
    assert TRACE in find("#checks")[0].text
    assert "<script" not in awkward._repr_html_()
    assert "$x_1$ 5% &lt;script&gt;網Я" in awkward._repr_html_()


def test_names_stay_text_in_spreadsheets_and_on_the_console(awkward, capsys):
    cells = set()
    for path in awkward.folder.rglob("*.csv"):
        with path.open(newline="", encoding="utf-8") as file:
            cells |= {cell for row in csv.reader(file) for cell in row}
    assert {f"'{VARIANT}", f"'{TRACE}"} <= cells
    assert not any(cell.startswith("=") for cell in cells)
    show_results(awkward)
    shown = capsys.readouterr().out
    assert "All flows together: buffer=20KB loss=0%" in shown
    assert re.search(rf"(?m)^{re.escape(VARIANT)} +[01]\.\d{{3}} ", shown)


def test_names_stay_text_in_latex(awkward):
    table = (awkward.folder / "summary.tex").read_text("utf-8")
    assert "\n" + r"={[}red{]}\$x\_1\$ 5\% \textless{}script\textgreater{}網Я & " in table
    assert escaped("\\input{x} & a^~--\n") == (
        r"\textbackslash{}input\{x\} \& a\textasciicircum{}\textasciitilde{}-{}-{} "
    )
    row = next(line for line in table.splitlines() if line.startswith("BBRv2 &"))
    expected = awkward.summary.query("algorithm == 'bbr2'")["throughput_mbps"].iloc[0]
    assert float(row.split("&")[1]) == approx(expected, rel=5e-3)


def test_a_letter_that_no_font_has_is_spelled_out():
    assert literal("a\U000e0041$") == r"a[U+E0041]\$"


def test_each_figure_is_a_pdf_and_a_png_of_column_width_with_its_data(plain, awkward):
    for png in (*plain.folder.glob("figures/*.png"), *awkward.folder.glob("figures/*.png")):
        with Image.open(png) as image:
            assert image.width == 3.4 * 300
        assert b"/Type3" not in png.with_suffix(".pdf").read_bytes()
        assert len(pd.read_csv(png.with_suffix(".csv")))
    points = pd.read_csv(plain.folder / "figures/throughput-delay.csv")
    means = points[points["recording"].isna()]
    assert means["throughput_norm"].tolist() == approx(plain.summary["throughput_norm"].tolist())


FIGURES = {
    "throughput_delay": lambda r, ax: r.where(buffer="1MB", loss="0%").plot.throughput_delay(ax),
    "timeline": lambda r, ax: r.where(buffer="1MB", loss="0%").plot.timeline("cwnd", ax),
    "shares": lambda r, ax: r.where(buffer="1MB", loss="0%", algorithm=VARIANT).plot.shares(ax),
    "sweep": lambda r, ax: r.where(loss="0%").plot.sweep("buffer", "jain", ax, baseline="bbr2"),
    "named": lambda r, ax: r.plot.sweep("setting", ax=ax),
    "heatmap": lambda r, ax: r.plot.heatmap("buffer", "loss", VARIANT, ax=ax),
    "winners": lambda r, ax: r.plot.winners("buffer", "loss", ax=ax),
    "distribution": lambda r, ax: (one := r.where(buffer="1MB", loss="2%")).plot.distribution(
        "rtt_ms", ax, table=one.samples()
    ),
    "density": lambda r, ax: r.where(buffer="1MB", loss="2%", algorithm="bbr2").plot.density(
        "rtt_ms", "in_flight", ax
    ),
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_draws_on_given_axes_with_units_and_no_label_on_another(awkward, name):
    figure = Figure((4.25, 4.25), layout="constrained")  # a column, at Matplotlib's 10 points
    axes = figure.subplots()
    assert len(FIGURES[name](awkward, axes))
    figure.draw_without_rendering()
    assert re.search(r"\(.+\)", axes.get_ylabel().replace("\n", " "))
    assert name == "named" or re.search(r"\(.+\)", axes.get_xlabel())
    assert all(part in axes.get_title() for part in (r"\$\frac\$", "網"))

    texts = [axes.title, axes.xaxis.label, axes.yaxis.label, *axes.texts]
    texts += axes.get_legend().findobj(Text) if axes.get_legend() else []
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        texts += [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
    boxes = [(text.get_text(), text.get_window_extent()) for text in texts if text.get_text()]
    assert [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)] == []
    assert [words for words, box in boxes if box.x0 < 0 or box.x1 > figure.bbox.x1] == []


def test_an_algorithm_keeps_its_style_in_any_part_of_the_results(plain):
    def styles(results):
        results.plot.throughput_delay(axes := Figure().subplots())
        keys = zip(axes.get_legend().texts, axes.get_legend().legend_handles, strict=True)
        return {text.get_text(): (key.get_color(), key.get_marker()) for text, key in keys}

    every = styles(plain)
    assert styles(plain.where(algorithm="vegas")) == {"Vegas": every["Vegas"]}
    assert [len(set(each)) for each in zip(*every.values(), strict=True)] == [4, 4]


def test_a_figure_never_silently_averages_over_settings(awkward):
    with pytest.raises(cellbench.BadInput, match=r'results.where\(loss="0%"\)'):
        awkward.plot.sweep("buffer", ax=Figure().subplots())


def cloned(results, folder, traces, settings):
    """A folder in which one trace's stored runs stand for many."""
    first = results.runs.iloc[0]
    entries = [
        entry
        for entry in results.index["runs"]
        if (entry["columns"]["trace"], entry["columns"]["seed"]) == (first["trace"], first["seed"])
    ]
    index = results.index | {"runs": [], "traces": {}}
    for trace, setting, entry in product(range(traces), range(settings), entries):
        rtt, loss = f"{10 + setting % 10}ms", f"{setting // 10}%"
        labels = {"setting": f"rtt={rtt} loss={loss}", "swept_rtt": rtt, "swept_loss": loss}
        labels |= dict.fromkeys(("trace", "recording"), f"trace {trace}")
        index["runs"].append(entry | {"columns": entry["columns"] | labels})
        index["traces"][f"trace {trace}"] = {"checksum": "", "citation": ""}
    folder.mkdir()
    (folder / "runs").symlink_to(results.folder.resolve() / "runs")
    (folder / "results.json").write_text(json.dumps(index))
    return cellbench.load(folder)


@pytest.mark.slow
def test_five_thousand_runs_make_a_page_that_can_be_mailed(tmp_path, opened):
    """Each run has more samples than a timeline keeps, so the page is as heavy as it gets."""
    keys = {"algorithms": ["cubic", "bbr", "bbr2", "adaptive", "bbr2plus"], "loss": "1%"}
    seeds = ran(tmp_path, **keys, traces="12Mbit/s", interval="5ms", duration="3s")
    many = cloned(seeds, tmp_path / "many", traces=25, settings=40)
    assert len(many.runs) == 5000
    assert write_report(many).stat().st_size < 10_000_000
    find = opened(many)
    scenes = [option.text for option in find("#scene option")]
    assert len({scene.split(";")[0] for scene in scenes}) == 25
    assert f"{1000 - len(scenes):,} timelines" in find("#timelines")[0].text
    assert find("#sweeps td")[0].text == "everywhere"  # the tree, since all are copies
    assert "of 40 settings" in find(".headline")[0].text
