"""The page as a whole in a real browser, from real runs."""

import html
import json
import re
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from pytest import approx
from reports import STEPS, TITLES, TRACE, VARIANT, ran, sections

import cellbench
from cellbench.report import page
from cellbench.report.write import write_report

pytestmark = pytest.mark.guest


@pytest.mark.parametrize("name", ["plain", "awkward"])
def test_it_fits_a_phone_and_every_link_leads_somewhere(name, request, opened, browser, timeline):
    find = opened(request.getfixturevalue(name), width=390)
    browser.execute_script("for (const each of document.querySelectorAll('details')) each.open = 1")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 390
    assert all(image.get_property("naturalWidth") for image in find("img"))
    assert all(len(find(link.get_dom_attribute("href"))) == 1 for link in find("a[href]"))
    timeline(find(".cell button")[0])
    [dialog] = find("#timeline")
    assert dialog.get_property("scrollWidth") <= dialog.get_property("clientWidth") <= 390


def test_the_table_beside_the_sentences_is_the_answers_own(plain, opened):
    find, [answer] = opened(plain), plain.answers
    assert [item.text for item in find("#reasons li")] == answer.sentences + answer.other_cautions
    rows = [row.text.split() for row in find("#reasons tbody tr")]
    assert [TITLES[title] for title, *_ in rows] == answer.table["algorithm"].tolist()
    for (_, *cells), (_, *means) in zip(rows, answer.table.itertuples(index=False), strict=True):
        assert list(map(float, cells)) == approx(means, rel=5e-4, abs=5e-4)


def test_without_scripts_it_shows_the_answer_the_tables_and_a_figure(plain, opened):
    find = opened(plain, scripts=False)
    assert find(".headline")[0].text == plain.answers[0].headline
    [image] = find("#figure img")
    assert image.is_displayed() and image.get_property("naturalWidth")
    shown = [float(cell.text) for cell in find(".cell")]
    assert shown == approx(plain.traces["queue_delay_mean_norm"].tolist(), rel=5e-3)
    assert [
        each for each in find("button, select") if each.is_displayed() and each.is_enabled()
    ] == []


def test_a_sceptic_finds_the_sources_and_the_command(plain, opened, command):
    checks = opened(plain)("#checks")[0].text
    index = plain.index
    facts = [index["kernel"]["id"], index["kernel"]["version"], *map(str, plain.runs["seed"])]
    checksums = {name: index["traces"][name]["content_checksum"] for name in STEPS}
    facts += [f"{name} steps exact no yes {checksum}" for name, checksum in checksums.items()]
    assert [fact for fact in facts if fact not in checks] == []
    again = re.search(r"cellbench (run .*)", checks)[1].split()
    assert str(plain.folder.parent) not in (plain.folder / "report.html").read_text()
    assert command(*again, cwd=plain.folder.parent).returncode == 0
    runs_again = Path(plain.folder.parent, again[-1], "runs.csv").read_text()
    assert runs_again == (plain.folder / "runs.csv").read_text()


def test_failures_come_first_and_sections_follow_the_experiment(awkward, opened):
    find = opened(awkward)
    assert sections(find) == [
        "answer",
        "traces",
        "holds",
        "reasons",
        "sweeps",
        "fairness",
        "checks",
    ]
    assert "4 runs" in find("main > :first-child")[0].text
    assert find("#checks")[0].text.count("no congestion control idle is registered") == 4
    assert "No run was completed by idle." in find("#answer article")[0].text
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
    assert sections(find)[-4:-1] == ["fairness", "completion", "video"]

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
    assert len(find("body script")) == 4
    assert find(".trace-table th.number")[0].text == VARIANT
    assert find(".trace-table tbody th")[0].text == TRACE
    assert VARIANT in find("#fairness")[0].text
    assert TRACE in find("#checks")[0].text
    assert "<script" not in awkward._repr_html_()
    assert "$x_1$ 5% &lt;script&gt;網Я" in awkward._repr_html_()


def test_a_notebooks_cell_leads_with_the_recommendation(plain):
    cell, [answer] = html.unescape(plain._repr_html_()), plain.answers
    places = [cell.index(each) for each in (answer.headline, answer.certainty, "<table>")]
    assert places == sorted(places)
    assert cell.count(answer.headline) == cell.count(answer.objective) == 1


def test_timelines_give_way_to_the_limit_on_the_pages_size(plain, tmp_path, opened, monkeypatch):
    whole_bytes = write_report(plain, tmp_path, figures=False).stat().st_size
    monkeypatch.setattr(page, "PAGE_BYTES", whole_bytes - 1)
    assert write_report(plain, tmp_path, figures=False).stat().st_size < whole_bytes
    find = opened(SimpleNamespace(folder=tmp_path))
    assert len(find(".cell button")) == 2 * len(TITLES)
    assert find("#timelines-left-out span")[0].text == "1"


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
    rows = find(".trace-table tbody tr:has(button) th")
    assert len({row.text for row in rows}) == 25
    assert find("#timelines-left-out span")[0].text == f"{1000 - len(rows):,}"
    assert find("#sweeps td")[0].text == "everywhere"  # the tree, since all are copies
    assert "of 40 settings" in find(".counts")[0].text


def test_a_sweep_of_one_algorithm_leads_with_its_values_and_shows_how_far_it_holds(
    tmp_path, opened
):
    keys = {"algorithms": "cubic", "traces": "12Mbit/s", "size": "100KB", "duration": "2s"}
    results = ran(tmp_path, **keys, initial_window=["10p", "32p"], figures=False)
    find = opened(results)
    assert results.setting_answers[0].sentences[0] in find("#recommendations article")[0].text
    assert [item.text for item in find("#holds li")] == results.assumptions


def test_the_grid_of_variations_follows_the_table_of_traces(tmp_path, opened):
    keys = {"algorithms": ["cubic", "bbr"], "traces": "3Mbit/s", "duration": "2s"}
    results = ran(tmp_path, **keys, robustness=True, figures=False)
    find, [answer] = opened(results), results.answers
    assert sections(find)[:3] == ["answer", "traces", "holds"]
    counts = f"{answer.robustness.held} of {answer.robustness.variations}"
    assert counts in find("#recommendations article")[0].text
    assert find("#holds tbody tr")[-1].text == f"holds in {counts}"
