"""What a reader sees first: the recommendations and the figure."""

import pytest
from pytest import approx
from reports import STEPS, TITLES, TRACE, VARIANT, ran
from selenium.webdriver import ActionChains
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

pytestmark = pytest.mark.guest


@pytest.fixture(scope="module")
def four_groups(tmp_path_factory):
    folder = tmp_path_factory.mktemp("four")
    groups = {"city": (1, 2), "country": (3, 4), "indoors": (2, 5), "train": (4, 6)}
    for group, gaps_ms in groups.items():
        (folder / group).mkdir()
        for gap_ms in gaps_ms:
            (folder / group / f"{group}{gap_ms}.down").write_text(f"{gap_ms}\n")
    algorithms = ["cubic", "bbr", "bbr2", "adaptive", "bbr2plus"]
    return ran(folder, algorithms=algorithms, traces=list(groups), duration="2s", figures=False)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    keys = {"algorithms": ["cubic", "bbr"], "traces": "6Mbit/s", "duration": "2s"}
    keys |= {"loss": ["0%", "1%", "5%"], "buffer": ["20KB", "1MB"]}
    return ran(tmp_path_factory.mktemp("sweep"), **keys, figures=False)


def plotted(browser):
    return browser.execute_script("return document.getElementById('plot').data")


def is_on_first_screen(element):
    box = element.rect
    return (
        element.is_displayed()
        and box["y"] + box["height"] <= 800
        and box["x"] + box["width"] <= 1280
    )


@pytest.mark.parametrize("name", ["plain", "four_groups", "awkward"])
def test_it_holds_each_recommendation_and_the_figure_once(name, request, opened):
    results = request.getfixturevalue(name)
    find = opened(results)
    articles, whole = find("article:has(.headline)"), find("main")[0].get_property("textContent")
    for article, answer in zip(articles, results.answers, strict=True):
        said = [answer.title, answer.headline, answer.certainty, answer.holds, *answer.caveats]
        assert [each for each in said if each not in article.text] == []
        assert whole.count(answer.headline) == [x.headline for x in results.answers].count(
            answer.headline
        )
    assert whole.count(results.answers[0].objective) == 1
    [figure] = find(".js-plotly-plot")
    assert all(map(is_on_first_screen, [*articles, figure, *find(".objective, .alert, #caption")]))
    assert [each for each in find("figcaption") if "throughput-delay" in each.text] == []
    assert find("#figure img") == []


def test_each_group_has_a_panel_with_its_means_and_a_ring_on_the_recommended(
    four_groups, opened, browser
):
    opened(four_groups)
    traces = plotted(browser)
    rings = [trace for trace in traces if trace["name"] == "Recommended"]
    assert len({ring["xaxis"] for ring in rings}) == 4
    for ring, answer in zip(rings, four_groups.answers, strict=True):
        means = answer.table.set_index("algorithm")[["queue_delay_mean_norm", "throughput_norm"]]
        own = [t for t in traces if t["xaxis"] == ring["xaxis"] and t["marker"]["size"] == 12]
        assert [t[axis][0] for t in own for axis in "xy"] == approx(means.to_numpy().ravel())
        assert sorted(ring["x"]) == approx(sorted(means.loc[answer.recommendation.tied].iloc[:, 0]))


def test_a_dot_names_its_trace_and_leads_to_its_timeline(plain, opened, browser, timeline):
    find, row = opened(plain), plain.traces.loc[plain.traces["throughput_norm"].idxmin()]
    dots = find("#plot .point")[: len(plain.traces)]
    ActionChains(browser).move_to_element(max(dots, key=lambda dot: dot.rect["y"])).perform()
    [label] = WebDriverWait(browser, 60).until(lambda _: find("#plot .hovertext"))
    title = {name: title for title, name in TITLES.items()}[row["algorithm"]]
    assert row["trace"] in STEPS and label.text.startswith(f"{title} on {row['trace']}")
    ActionChains(browser).click().perform()
    assert f"Throughput (× highest): {row['throughput_norm']:.3f}" in find("#caption")[0].text
    timeline(find("#caption button")[0])
    assert find("#timeline-title")[0].text == row["trace"]
    assert Select(find("#focus")[0]).first_selected_option.text == title


def test_a_sweep_has_counts_and_a_line_for_each_setting_which_the_figure_follows(
    sweep, opened, browser
):
    find = opened(sweep)
    lines = find(".line")
    assert all(map(is_on_first_screen, [*find(".counts"), *lines, *find("#plot")]))
    assert "of 6 settings" in find(".counts")[0].text
    view = Select(find("#view")[0])
    assert [each.text for each in view.options] == [each.setting for each in sweep.answers]

    def has_throughputs_of(answer):
        shown = [trace["y"][0] for trace in plotted(browser) if trace["name"] != "Recommended"]
        return shown == approx(answer.table["throughput_mbps"].tolist())

    find(".line summary")[4].click()
    assert sweep.answers[4].headline in lines[4].text
    WebDriverWait(browser, 60).until(lambda _: has_throughputs_of(sweep.answers[4]))
    view.select_by_index(1)
    assert has_throughputs_of(sweep.answers[1]) and not has_throughputs_of(sweep.answers[4])


def test_where_fairness_decides_the_figure_shows_it_and_offers_throughput(awkward, opened):
    find = opened(awkward)
    assert find("#plot .ytitle")[0].text == "Jain's index (1 = equal)"
    Select(find("#height")[0]).select_by_index(1)
    assert find("#plot .ytitle")[0].text == "Throughput (Mbit/s)"


def test_names_stay_text_in_the_figures(awkward, opened, browser, timeline):
    find = opened(awkward)
    assert find("#plot .legendtext")[0].text == VARIANT
    assert find("#plot .annotation-text")[0].text.startswith(TRACE[:20])
    browser.execute_script("Plotly.Fx.hover('plot', [{curveNumber: 0, pointNumber: 0}])")
    [label] = WebDriverWait(browser, 60).until(lambda _: find("#plot .hovertext"))
    assert "".join(f"{VARIANT} on {TRACE}".split()) in "".join(label.text.split())
    timeline(find(".cell button")[0])
    assert VARIANT in [each.text for each in find("#charts .legendtext")]
    assert find("#charts .annotation-text")[-1].text == f"States and events of {VARIANT}"
