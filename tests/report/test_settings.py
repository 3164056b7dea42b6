"""The comparison of a sweep's values: its table, and every number in its sentences."""

import jinja2
import numpy as np
import pytest
from made_up import agrees, check_numbers, results_of, runs, transfers

from cellbench.analysis.intervals import ratio_interval
from cellbench.analysis.recommendation import recommend
from cellbench.analysis.settings import compare_settings
from cellbench.report.wording.settings import MOST_SENTENCES, setting_sentences


def compared(results):
    table = compare_settings(results, recommend(results))
    [answer] = setting_sentences(results, table)
    return table, answer


def said(*parts, **keys):
    return compared(results_of(*parts, **keys))[1].sentences


def window(packets):
    return {"initial_window": f"{packets}p"}


def test_a_value_is_set_against_the_default_wherever_that_stands():
    """32p takes 0.85, 0.86 and 0.87 of the time. In logarithms the standard error is 0.01/0.86/√3,
    which times t = 4.303 is 0.0289: 0.86 within a factor of 1.0293, or 0.8355 to 0.8852.
    """
    results = results_of(
        transfers([0.85, 0.86, 0.87], swept=window(32)), transfers([1, 1, 1], swept=window(10))
    )
    _, answer = compared(results)
    assert str(answer).splitlines() == [
        "g (3 recordings); the values of initial_window:",
        "  With CUBIC, 32p completes 14% sooner than 10p (95% interval −16% to −11%).",
        "  Intervals are paired, over 3 recordings.",
    ]


def test_a_path_key_is_no_choice_and_its_first_value_is_the_baseline():
    assert said(runs(10, 50, swept={"rtt": "80ms"}), runs(12, 100, swept={"rtt": "20ms"})) == [
        "CUBIC has 100% more queuing delay at rtt=20ms than at rtt=80ms (one sample), "
        "and 20% more throughput (one sample)."
    ]


def test_the_other_keys_are_held_fixed():
    times = {(10, "20ms"): 1, (32, "20ms"): 0.5, (10, "80ms"): 4, (32, "80ms"): 5}
    parts = [transfers(s, swept=window(size) | {"rtt": rtt}) for (size, rtt), s in times.items()]
    assert [each.removesuffix(" (one sample).") for each in said(*parts)] == [
        "With CUBIC at rtt=20ms, initial_window=32p completes 50% sooner than initial_window=10p",
        "With CUBIC at rtt=80ms, initial_window=32p completes 25% later than initial_window=10p",
        "With initial_window=10p, CUBIC completes 300% later at rtt=80ms than at rtt=20ms",
        "With initial_window=32p, CUBIC completes 900% later at rtt=80ms than at rtt=20ms",
    ]


def test_a_tie_and_noise_are_no_difference():
    [sentence] = said(
        runs([10, 20, 30], [10, 20, 30], swept=window(10)),
        runs([10.05, 20.1, 30.15], [20, 10, 36], swept=window(32)),
    )
    assert sentence.startswith(
        "With CUBIC, from 10p to 32p there is no clear difference in queuing delay (+10%; "
    )
    assert sentence.endswith(" or in throughput (under 1%).")


@pytest.mark.parametrize(
    ("baseline", "value", "words"),
    [
        ((4, False), (2, True), "completes at least 50% sooner than 10p"),
        ((2, True), (4, False), "completes at least 100% later than 10p"),
        ((4, True), (2, False), "cannot be compared"),
        ((2, False), (4, True), "cannot be compared"),
        ((4, False), (4, False), "cannot be compared"),
    ],
)
def test_an_unfinished_transfer_can_put_a_value_behind_but_not_ahead(baseline, value, words):
    [sentence] = said(transfers(*baseline, swept=window(10)), transfers(*value, swept=window(32)))
    assert words in sentence


def test_what_cannot_be_compared_is_not_said_to_lack_an_interval():
    sides = (transfers(4, False, swept=window(packets)) for packets in (10, 32))
    answer = compared(results_of(*sides))[1]
    assert answer.sentences[0].startswith(
        "With CUBIC, from 10p to 32p, mean completion time cannot"
    )
    assert answer.notes == []


def test_an_understated_delay_makes_no_claim_and_spoils_no_other_algorithms():
    cut_off = {"queue_delay_with_queued_ms": 900.0, "queue_wait_at_end_ms": 5000.0}
    assert said(
        runs(10, 50, swept=window(10)),
        runs(5, 20, swept=window(32), **cut_off),
        runs(10, 50, "bbr", swept=window(10)),
        runs(10, 40, "bbr", swept=window(32)),
    ) == [
        "With CUBIC, 32p has 50% less throughput than 10p (one sample). Queuing delay cannot "
        "be compared: in each repeat, one of the two is missing or only a lower bound.",
        "With BBR, 32p has 20% less queuing delay than 10p (one sample). There is no clear "
        "difference in throughput (under 1%).",
    ]


@pytest.mark.parametrize(("queued_ms", "verdict"), [(40, "lower"), (900, "unknown")])
def test_leaving_out_a_bad_repeat_does_not_make_a_value_look_good(queued_ms, verdict):
    bound = {"queue_delay_with_queued_ms": [20, 20, queued_ms]}
    table, answer = compared(
        results_of(runs(10, [50] * 3, swept=window(10)), runs(10, 20, swept=window(32), **bound))
    )
    assert table[["verdict", "pairs", "left_out"]].iloc[0].tolist() == [verdict, 2, 1]
    assert ("in 2 of 3 repeats" in str(answer)) == (verdict == "lower")


def test_a_baseline_of_zero_gives_amounts_and_no_percentage():
    assert said(
        runs(retransmit_pct=0.0, swept=window(10)),
        runs(retransmit_pct=2.5, swept=window(32)),
        objective="min retransmit_pct",
    )[0].startswith(
        "With CUBIC, 32p has higher retransmission rate than 10p (2.50% against 0%; one"
    )


def test_a_variants_values_are_compared_within_it():
    rates = {"a(beta=76)": 10, "a(beta=20)": 11, "b(beta=20)": 4, "b(beta=76)": 3, "cubic": 1}
    sentences = said(*(runs(mbps, 50, name) for name, mbps in rates.items()))
    assert [each.partition(" (one")[0] for each in sentences] == [
        "With a, beta=20 has 10% more throughput than beta=76",
        "With b, beta=76 has 25% less throughput than beta=20",
    ]


def test_without_a_sweep_there_is_nothing_to_say():
    results = results_of(runs())
    table = compare_settings(results, recommend(results))
    assert (len(table), setting_sentences(results, table)) == (0, [])


def test_a_large_sweep_has_few_sentences_and_a_whole_table():
    parts = [transfers(10 / size, swept=window(size)) for size in range(10, 41)]
    table, answer = compared(results_of(*parts))
    assert (len(table), len(answer.rows), len(answer.sentences)) == (30, 30, MOST_SENTENCES)
    assert answer.sentences[0].startswith("With CUBIC, 40p completes 75% sooner than 10p")
    assert "6 of 30 comparisons" in answer.notes[-1]


def test_a_users_text_stays_text_on_the_page():
    _, answer = compared(results_of(*(runs(algorithm="<b>", swept=window(n)) for n in (10, 32))))
    templates = jinja2.Environment(loader=jinja2.PackageLoader("cellbench.report"), autoescape=True)
    html = templates.get_template("settings.html").module.settings([answer])
    assert ("<b>" in html, html.count("&lt;b&gt;")) == (False, 3)


@pytest.mark.parametrize("seed", range(12))
def test_every_number_follows_from_random_runs(seed):
    random = np.random.default_rng(seed)
    count, unit = random.integers(1, 7), random.choice(["trace", "seed"])
    drawn, scale = {}, random.uniform(1, 100, (2, count))
    for name in ("cubic", "bbr"):
        for size in random.permutation([4, 10, 32, 64]):
            noise = random.lognormal(0, random.choice([0.003, 0.05, 0.4]), (2, count))
            drawn[name, f"{size}p"] = scale * noise * random.choice([0.5, 1, 1, 1.3], (2, 1))
    parts = [
        runs(list(mbps), list(ms), name, unit, {"initial_window": size})
        for (name, size), (mbps, ms) in drawn.items()
    ]
    table, answer = compared(results_of(*parts))
    assert len(table) == 12
    for row in table.itertuples():
        which = int(row.column != "throughput_mbps")
        own, base = drawn[row.algorithm, row.value][which], drawn[row.algorithm, "10p"][which]
        pcts = [100 * (each - 1) for each in ratio_interval(own, base)]
        assert [row.mean, row.baseline_mean] == pytest.approx([own.mean(), base.mean()])
        assert [row.change_pct, row.low_pct, row.high_pct] == pytest.approx(pcts, nan_ok=True)
        is_clear = abs(pcts[0]) >= 1 and not pcts[1] <= 0 <= pcts[2]
        assert row.is_in_every_unit == (len(set(own > base)) == 1)
        assert (row.verdict in ("higher", "lower")) == is_clear
    for *_, base, own, change, _, _ in answer.rows:
        assert agrees(change, 100 * (float(own) / float(base) - 1))
    contrasts = table.groupby(["algorithm", "value"], sort=False)
    for sentence, ((name, value), rows) in zip(answer.sentences, contrasts, strict=True):
        assert sentence.startswith(f"With {name.upper()}, ")
        assert f" {value} " in sentence
        check_numbers(sentence, rows.to_dict("records"))


def test_a_larger_window_completes_a_real_transfer_sooner(run):
    keys = {"algorithms": "cubic", "size": "200KB", "duration": "2s", "rtt": "100ms"}
    results = run(initial_window=["32p", "10p"], traces=["30Mbit/s", "40Mbit/s"], **keys)
    table, answer = compared(results)
    means = results.runs.groupby("swept_initial_window")["completion_mean_s"].mean()
    assert table["change_pct"].item() == pytest.approx(100 * (means["32p"] / means["10p"] - 1))
    assert table["verdict"].item() == "lower"
    check_numbers(answer.sentences[0], table.to_dict("records"))


def test_a_real_variants_parameter_is_a_column_and_is_compared(run):
    toml = '[variant.mine]\nbase = "bbr2"\nloss_thresh = ["2%", "20%"]\nbeta = [76, 20]'
    results = run(toml, algorithms=["mine", "cubic"], loss="5%", duration="2s")
    assert results.where(beta=20, loss_thresh="20%").summary["algorithm"].tolist() == [
        "mine(loss_thresh=20% beta=20)"
    ]
    table, _ = compared(results)
    assert table[["algorithm", "value", "baseline"]].drop_duplicates().to_numpy().tolist() == [
        ["mine(beta=76)", "20%", "2%"],
        ["mine(beta=20)", "20%", "2%"],
        ["mine(loss_thresh=2%)", "20", "76"],
        ["mine(loss_thresh=20%)", "20", "76"],
    ]
