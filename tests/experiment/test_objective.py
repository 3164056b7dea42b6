"""Reading an objective, saying it in words, and refusing one that cannot be applied."""

import pytest

import cellbench
from cellbench.experiment.objective import parse_objective
from cellbench.report.wording.objective import objective_sentence
from cellbench.support.errors import BadInput


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("max goodput_mbps", "the most goodput"),
        (
            "min queue_delay_p95_ms if throughput_norm >= 0.9 and retransmit_pct < 2",
            "the least p95 queuing delay, among the algorithms whose normalised throughput is at "
            "least 0.9 and whose retransmission rate is under 2%",
        ),
        (
            "max video_mbps if video_stall_s <= best + 0.1",
            "the highest video bitrate, among the algorithms within 0.1 s of the shortest stall "
            "time",
        ),
        (
            "max jain if queue_delay_mean_ms < 3 * best",
            "the highest Jain's index, among the algorithms with under 3 times the least mean "
            "queuing delay",
        ),
        (
            "min harm_against if throughput_mbps >= 0.8 * best",
            "the lowest harm to against, among the algorithms within 20% of the most throughput",
        ),
    ],
)
def test_an_objective_reads_back_and_is_said_in_words(text, words):
    objective = parse_objective(text)
    assert str(objective) == text
    assert objective_sentence(objective) == f"The objective is {words}."


def test_an_objective_as_people_type_it():
    typed = " MIN  rtt_mean_ms\nIF throughput_norm≥.9*best AND retransmit_pct<2% and window_s > 1 s"
    assert str(parse_objective(typed)) == (
        "min rtt_mean_ms if throughput_norm >= 0.9 * best and retransmit_pct < 2 and window_s > 1"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("throughput_mbps", "is not an objective"),
        (3, "is not an objective"),
        ("max jain if", "is not an objective"),
        ("max jain if drops = 0", "is not a condition"),
        ("max jain if drops < 1 or drops > 2", "is not a condition"),
        ("max jain if throughput_norm >= 90%", "in the column's own unit"),
        ("max jain if queue_delay_mean_ms < 1s", "in the column's own unit"),
        ("max jain if drops < nan", "is not a bound"),
        ("max jain if drops < 1e999", "too large"),
        ("max jain" + " " * 500, "over 500 letters"),
        ("max throughput", "Did you mean throughput_"),
        ("max trace", 'no metric "trace"'),
        ("min harm", "Write harm_tested"),
        ("max jain", "needs several flows"),
        ("min completion_mean_s", "needs transfers"),
        ("max throughput_mbps if video_stall_s < 1", "needs a video"),
        ("max goodput_alone_mbps", "needs harm = true"),
    ],
)
def test_a_bad_objective_is_refused_before_any_run(here, text, message):
    with pytest.raises(BadInput, match=f"^objective: .*{message}"):
        cellbench.run(traces="12Mbit/s", objective=text, out="out")
    assert not (here / "out").exists()


@pytest.mark.guest
def test_each_case_has_its_objective_and_another_needs_no_new_runs(run, here):
    cases = '[case.usual]\n[case.fast]\nobjective = "max throughput_mbps"'
    keys = {"algorithms": ["cubic", "bbr"], "buffer": "1MB", "duration": "30s", "out": here / "out"}
    results = run(cases, **keys)
    assert results.recommendations["recommended"].tolist() == ["bbr", "cubic"]
    assert str(cellbench.load(here / "out").answers[1]) in (here / "out/answer.txt").read_text()

    def written():
        return {each: each.stat().st_mtime_ns for each in here.glob("out/runs/*/*.parquet")}

    before = written()
    again = run(cases, objective="min queue_delay_p95_ms", **keys)
    assert again.recommendations["recommended"].tolist() == ["bbr", "bbr"]
    assert written() == before != {}
