"""The answer beside a call, or beside plain UDP."""

import pytest
from made_up import results_of, rows_of
from pytest import approx
from reports import STEPS, ran, sections

from cellbench.report.overviews import fairness_means
from cellbench.report.page_parts.tables import all_tables

FLOWS = {"download": {}, "talk": {"call": "1Mbit/s"}}
TOML = 'flow.download = {}\nflow.talk.call = "1.5Mbit/s"\n'


def answer_of(mbps, delay_ms, late_pct=0.0, **keys):
    """A download beside a call. The download's own delay favours the other algorithm."""
    own_ms = {name: 1e4 / each for name, each in delay_ms.items()}
    call = {"kind": "call", "algorithm": "call", "flow": 1, "flow_name": "talk"}
    call |= {"frame_delay_p95_ms": delay_ms, "frames_late_pct": late_pct}
    rows = zip(rows_of(mbps, own_ms), rows_of(dict.fromkeys(mbps, 1), own_ms, **call), strict=True)
    [answer] = results_of(*rows, **keys).answers
    return answer


def test_with_no_late_frame_the_frame_delay_decides_and_throughput_is_the_cost():
    answer = answer_of({"cubic": 10, "bbr": 9}, {"cubic": 300, "bbr": 60})
    assert answer.headline == (
        "Going by one sample, use BBR. Compared with CUBIC, the call has 80% less p95 frame delay; "
        "the flow under test has 10% less throughput."
    )
    assert answer.caveats == []
    assert answer.table.filter(like="queue").empty


@pytest.mark.parametrize(("cubic_pct", "is_noise"), [([0, 0, 90], True), ([30, 31, 32], False)])
def test_a_gap_in_late_frames_that_may_be_noise_is_marked(cubic_pct, is_noise):
    mbps, delay_ms = {"cubic": [10] * 3, "bbr": [10] * 3}, {"cubic": 500, "bbr": 100}
    answer = answer_of(mbps, delay_ms, {"cubic": cubic_pct, "bbr": [1, 2, 3]})
    assert ("% (perhaps noise)" in answer.headline) == is_noise


def test_a_short_delay_does_not_make_up_for_lost_frames():
    answer = answer_of({"cubic": 10, "bbr": 10}, {"cubic": 90, "bbr": 60}, {"cubic": 1, "bbr": 30})
    assert answer.recommendation.recommended == "cubic"


def test_a_winner_that_starves_its_download_is_shown_as_that():
    mbps, delay_ms = {"cubic": 8, "bbr": 10, "vegas": 1}, {"cubic": 300, "bbr": 60, "vegas": 30}
    assert answer_of(mbps, delay_ms).caveats == [
        "Vegas spares the call at the expense of its own traffic: compared with BBR, it has 90% "
        "less throughput (1.00 Mbit/s against 10.0 Mbit/s)."
    ]
    objective = "min frame_delay_p95_ms if throughput_norm >= 0.9 * best"
    assert answer_of(mbps, delay_ms, objective=objective).recommendation.recommended == "bbr"


def test_beside_a_program_that_hardly_sends_the_cost_is_still_said(run):
    toml = 'flow.own = {}\nflow.talk.call = "1.5Mbit/s"\n'
    toml += "workload.ping.client = 'ping -n -i 0.2 $MAHIMAHI_BASE'"
    [answer] = run(toml, algorithms=["ping", "cubic"]).answers
    assert answer.recommendation.recommended == "ping"
    assert "less throughput" in answer.headline


def test_the_delay_of_plain_udp_stands_beside_the_headline(run):
    """The uplink takes 150 KB ÷ 125.3 bytes a ms = 1197 ms to drain the buffer that UDP fills."""
    toml = 'flow.download = {}\nflow.noise = { udp = "2Mbit/s", direction = "up" }'
    results = run(toml, algorithms=["cubic", "bbr"], uplink="1Mbit/s", buffer="150KB")
    [answer] = results.answers
    table = answer.table.set_index("algorithm")
    assert table["udp_delay_p95_ms"].tolist() == approx([1197] * 2, rel=0.02)
    assert (table["queue_delay_p95_ms"] < 110).all()
    for delay_ms in table["udp_delay_p95_ms"]:
        assert f"{delay_ms:.0f} ms with" in answer.caveats[0]


def test_the_goodput_that_a_call_loses_is_not_shown_as_the_harm_to_it(run):
    columns = set(fairness_means(run(TOML, algorithms="cubic", harm=True)))
    assert {"harm_download", "harm_talk"} & columns == {"harm_download"}


def test_a_call_alone_or_alone_in_its_direction_competes_with_nothing(run):
    assert "no flow has an algorithm" in run('flow.talk.call = "1Mbit/s"').answers[0].headline
    upward = run(f'{TOML}flow.talk.direction = "up"', algorithms="cubic", uplink="5Mbit/s")
    assert not [column for column in fairness_means(upward) if column.startswith("share")]


@pytest.mark.parametrize(("trace", "marks"), [("12Mbit/s", 0), ("12Mbit/s:3s 0Mbit/s:9s", 2)])
def test_the_table_of_the_call_marks_both_delays_of_stuck_frames(run, trace, marks):
    results = run(TOML, algorithms="cubic", traces=trace, buffer="2MB")
    [(cells, _)] = all_tables(results)["call"].rows
    assert sum(cell.startswith("≥") for cell in cells) == marks


def test_expectations_are_about_the_call(run):
    """On a link that dies after 3 s, the p95 is a stuck frame's wait, of nearly 2 s so far."""
    expect = "".join(
        f'expect.{name} = {{ column = "{column}", {bound} }}\n'
        for name, column, bound in (
            ("late", "frames_late_pct", "above = 30"),
            ("slow", "frame_delay_p95_ms", "above = 1500"),
            ("quick", "frame_delay_p95_ms", "below = 9000"),
        )
    )
    results = run(TOML + expect, algorithms="cubic", traces="12Mbit/s:3s 0Mbit/s:9s", buffer="2MB")
    assert results.expectations["held"].tolist() == [True, True, False]
    assert "only a lower bound" in results.expectations["reason"][2]


@pytest.mark.parametrize(
    "toml",
    [
        'objective = "min frames_late_pct"',
        'expect.a = { column = "frames_late_pct", below = 1 }',
        f'{TOML}expect.a = {{ column = "frames_late_pct", flow = "download", below = 1 }}',
    ],
)
def test_frames_need_a_call(here, refusal, toml):
    (here / "e.toml").write_text(f'traces = "12Mbit/s"\nalgorithms = "cubic"\n{toml}')
    assert " call" in refusal("run", "e.toml", "--dry-run")


def test_compare_fails_on_more_harm_to_the_call(run, command):
    before, after = (run(TOML, algorithms="cubic", buffer=size) for size in ("100KB", "300KB"))
    done = command("compare", before.folder, after.folder, "--fail-on", "5%")
    assert done.returncode == 1
    assert "more p95 frame delay" in done.stdout
    assert "throughput" in done.stdout
    assert "queuing delay" not in done.stdout


@pytest.mark.guest
def test_the_page_is_about_the_call(tmp_path, opened):
    keys = {"algorithms": ["cubic", "vegas"], "traces": STEPS[:2], "buffer": "1MB", "harm": True}
    results = ran(tmp_path, flow=FLOWS, **keys)
    find = opened(results)
    assert "call" in sections(find)
    assert "p95 frame delay (ms)" in find("#plot")[0].text
    assert "Alone, the call has" in find("#reasons")[0].text
    assert (results.folder / "figures/call.png").is_file()
    drawn = results.plot.call().set_index("algorithm")["frame_delay_p95_ms"]
    calls = results.runs.query("kind == 'call'").groupby("tested")["frame_delay_p95_ms"].mean()
    assert drawn.to_dict() == approx(calls.to_dict())
