"""The experiment `cdn`, which comes with cellbench."""

import pytest

import cellbench

OBJECTIVES = {
    "web": "min completion_p95_s",
    "video": "max video_mbps",
    "policed-video": "max video_mbps",
    "call": "min frame_delay_p95_ms",
}


@pytest.mark.guest
def test_each_case_is_judged_by_its_own_metric_with_retransmissions_beside_it(here):
    results = cellbench.run("cdn", traces="12Mbit/s", duration="20s", out="cdn", figures=False)
    assert results.failures.empty
    assert {answer.case for answer in results.answers} == OBJECTIVES.keys()
    for answer in results.answers:
        assert str(answer.recommendation.objective).startswith(OBJECTIVES[answer.case])
        assert answer.table["algorithm"].tolist() == ["cubic", "bbr", "bbr3"]
        policed_pct = answer.table["retransmit_pct"] if answer.case == "policed-video" else [100]
        assert "retransmit_pct" in answer.table and min(policed_pct) > 1
    late_pct = results.answers[-1].table.set_index("algorithm")["frames_late_pct"]
    assert late_pct["cubic"] > 20 > late_pct["bbr"]  # CUBIC fills a buffer that holds a second
