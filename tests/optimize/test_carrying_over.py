"""What a tuning says of its gain, from made-up means."""

import math
import re

import pytest
from made_up import results_of, rows_of

from cellbench.experiment.objective import parse_objective
from cellbench.optimize.gain import Standing
from cellbench.optimize.judging import Judge
from cellbench.optimize.runner import pooled
from cellbench.report.wording.tuning import headline, standing_cautions, standing_sentences

OBJECTIVE = parse_objective("max throughput_mbps if queue_delay_mean_ms <= 100")
BASE_MBPS = [10, 20, 30, 40]


def judge_of(factors, tuned_ms=50, base_ms=50):
    """The tuned variant has these factors of the base's throughput, one for each recording."""
    base = BASE_MBPS[: len(factors)]
    mbps = {"tuned": [a * b for a, b in zip(factors, base, strict=True)], "bbr2": base}
    return Judge(pooled(results_of(rows_of(mbps, {"tuned": tuned_ms, "bbr2": base_ms}))), OBJECTIVE)


def standing(*arguments, **delays):
    return Standing.of(judge_of(*arguments, **delays), "", OBJECTIVE, "bbr2")


@pytest.mark.parametrize(
    ("factors", "delays", "words"),
    [
        ([1.5, 1.3, 1.2, 1.15], {}, "The gain carries over: "),
        ([1.2, 1.1, 1.07, 1.05], {}, "Less than half of the gain carries over"),
        ([1.6, 0.8, 1.4, 0.9], {}, "not clear .* it could be noise"),
        ([1.5], {}, "not clear .* a single sample"),
        ([1.5, 1.3, 1.2, 1.15], {"tuned_ms": [20, 170, 60, 130]}, "not clear .* allow it to miss"),
        ([1, 1, 1, 1.001], {}, "does not carry over.* level with that of BBRv2"),
        ([0.9, 0.8, 0.9, 0.8], {}, "does not carry over.* behind that of BBRv2"),
        ([2, 2, 2, 2], {"tuned_ms": 101}, "does not carry over.* misses a condition"),
        ([0.9] * 4, {"base_ms": 300}, "carries over.* meets the .* conditions, and BBRv2 does not"),
        ([math.nan] * 4, {}, "is unknown"),
    ],
)
def test_a_gain_on_the_training_set_is_judged_by_the_test_set(factors, delays, words):
    test = standing(factors, **delays)
    said = headline(standing([1.3] * 4), test)
    assert re.search(words, said), said
    assert test.is_clear == said.startswith(("The gain carries", "Less than half"))


def test_luck_on_the_test_set_is_not_called_a_gain():
    lucky = standing([1.5, 1.3, 1.2, 1.15])
    assert headline(standing([0.9] * 4), lucky).startswith("Tuning found nothing better than BBRv2")
    assert headline(standing([2] * 4, tuned_ms=200), lucky).startswith("No candidate met")


def test_the_sentences_have_the_means():
    difference, miss = standing_sentences(standing([1.25] * 4, tuned_ms=150), "test")
    assert difference.startswith("On the test set (4 recordings), against BBRv2, it has 25% more")
    assert miss.endswith("the tuned variant misses queue_delay_mean_ms <= 100 (it has 150).")


def test_a_recording_that_is_left_out_is_counted():
    [caution] = standing_cautions(standing([1.2, 1.2, 1.2, math.nan]), "test")
    assert "1 of each algorithm's 4 runs is left out" in caution


def test_a_candidate_gains_nothing_by_failing_on_a_hard_recording():
    judge, repeats = judge_of([math.nan, 1, 1, 1]), dict.fromkeys(OBJECTIVE.columns, 4)
    assert judge.fault("", "tuned", repeats).has_failed_run
