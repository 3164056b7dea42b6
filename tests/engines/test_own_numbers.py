"""A workload's own numbers and its idle time, from real programs."""

import re
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import cellbench
from cellbench.support.errors import BadInput

MANUAL = Path(__file__).parents[2] / "docs/own-programs.md"
NUMBER = re.compile(r"\d+(?:\.\d+)?")
FETCH = "curl -sSf --noproxy '*' -o /dev/null $MAHIMAHI_BASE/page"
WEB = """[workload.web]
algorithm = ["cubic", "bbr"]
server = "python3 -m http.server 80"
client = '''{} '''
"""
PING = """[workload.w]
client = '''ping -n -c 1 $MAHIMAHI_BASE; {} > $CELLBENCH_OUT/metrics.json'''
"""


@pytest.fixture
def page(here):
    (here / "page").write_bytes(bytes(300_000))


def numbers_in(sentence):
    return [float(each) for each in NUMBER.findall(sentence)]


@pytest.mark.guest
@pytest.mark.parametrize("library_path", ["", "/none/a:/none/b:/none/c"])
def test_the_manuals_example_runs_as_written(here, monkeypatch, library_path):
    """Its numbers move by a few percent with the host's programs, as with a longer search path."""
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("LD_LIBRARY_PATH", library_path)
    section = MANUAL.read_text().partition("## Your own numbers")[2]
    (here / "page").write_bytes(bytes(1_000_000))
    (here / "e.toml").write_text(re.findall(r"(?s)```toml\n(.*?)```", section)[0])
    results = cellbench.run("e.toml", out="out", figures=False)
    # The client ends with its download, so curl's clock and the link's must agree.
    assert results.runs["user_load_s"].tolist() == approx(list(results.runs["window_s"]), abs=0.02)
    headline, quoted = results.answers[0].headline, " ".join(re.findall(r"(?m)^> (.*)", section))
    assert NUMBER.split(headline) == NUMBER.split(quoted)
    assert numbers_in(headline) == approx(numbers_in(quoted), rel=0.1)
    means = results.runs.groupby("algorithm")["user_load_s"].mean().to_dict()
    for name in ("runs", "traces", "summary"):
        stored = pd.read_csv(f"out/{name}.csv", usecols=["algorithm", "user_load_s"])
        assert stored.groupby("algorithm")["user_load_s"].mean().to_dict() == approx(means)


def test_all_that_curl_writes_is_read(run, page):
    toml = WEB.format(FETCH + " -w '%{json}' > $CELLBENCH_OUT/metrics.json")
    runs = run(toml).runs
    assert runs["user_size_download"].tolist() == [300_000] * 2
    assert not runs["caution"].str.contains("metrics.json").any()


@pytest.mark.parametrize("engine", ["fast", "mahimahi"])
def test_a_client_that_pauses_gets_no_recommendation(run, page, engine):
    """It sleeps for 3 × 0.5 s, and each fetch waits 2 × 40 ms for its first data."""
    client = f"for i in 1 2 3; do {FETCH}; sleep 0.5; done"
    results = run(WEB.format(client), engine=engine, rtt="40ms")
    idle_s = results.runs["idle_pct"] / 100 * results.runs["window_s"]
    assert idle_s.tolist() == approx([3 * (0.5 + 0.08)] * 2, abs=0.06)
    assert "leaves the link idle" in results.answers[0].headline


def test_a_download_that_poor_algorithms_slow_down_is_still_a_bulk_flow(run, here):
    with (here / "page").open("wb") as file:
        file.truncate(10**8)
    toml = WEB.format(FETCH).replace("bbr", "reno")
    results = run(toml, traces="30Mbit/s:1s 1Mbit/s:1s 0Mbit/s:500ms", loss="1%")
    assert (results.runs["throughput_mbps"] < 0.5 * results.runs["capacity_mbps"]).all()
    assert (results.runs["idle_pct"] < 5).all()
    assert results.answers[0].recommendation.recommended


@pytest.mark.guest
def test_a_misspelt_objective_is_told_and_fixed_without_new_runs(command, here):
    expected = "".join(
        f'[expect.{name}]\ncolumn = "user_{name}"\nat_most = 2\n' for name in ("load_s", "lod_s")
    )
    toml = PING.format("""echo '{"load_s": 1.2}'""") + 'algorithm = ["cubic", "bbr"]\n' + expected
    (here / "e.toml").write_text('traces = "12Mbit/s"\nobjective = "min user_lod_s"\n' + toml)
    assert "Did you mean user_load_s?" in command("run", "e.toml", "--out", "out").stdout
    verdicts = cellbench.load("out").expectations.groupby("name").first()
    assert verdicts.loc["load_s", ["measured", "held"]].tolist() == [1.2, True]
    assert verdicts.loc["lod_s", "reason"].endswith("Did you mean user_load_s?")
    for file in (here / "out/results.json", *here.glob("out/runs/*/index-copy.json")):
        file.unlink()  # the numbers outlast even the index
    assert "they tie" in command("report", "out", "--objective", "min user_load_s").stdout


def test_a_file_that_the_runs_end_cuts_short_costs_only_its_numbers(run):
    [row] = run(PING.format("""(printf '{"load_s": 1'; sleep 9)""")).runs.itertuples()
    assert row.packets_sent == 1 and not hasattr(row, "user_load_s")
    assert "not valid JSON at line 1, column 13" in row.caution and "run's end" in row.caution


@pytest.mark.parametrize(
    "toml", ['objective = "min user_load_s"', '[expect.e]\ncolumn = "user_load_s"\nat_most = 2']
)
def test_such_a_column_without_a_workload_is_refused_at_once(here, toml):
    (here / "e.toml").write_text(f'traces = "12Mbit/s"\n{toml}')
    with pytest.raises(BadInput, match=r"user_load_s needs a \[workload.NAME\]"):
        cellbench.run("e.toml", out="out")
    assert not (here / "out").exists()
