"""Every number in every sentence of an answer, held against the tables, on random results.

Each kind of phrase is checked and then struck out. No digit may be left over.
"""

import math
import operator
import re

import numpy as np
import pytest
from made_up import results_of, rows_of

NUMBER = r"[+−]?\d[\d,]*(?:\.\d+)?"
UNIT = r"(?: Mbit/s| ms| s|%)?"
NAME = r"(?:CUBIC|[a-e])"
COLUMNS = {
    "throughput": "throughput_mbps",
    "queuing delay": "queue_delay_mean_ms",
    "mean queuing delay": "queue_delay_mean_ms",
    "p95 queuing delay": "queue_delay_p95_ms",
    "normalised throughput": "throughput_norm",
    "retransmission rate": "retransmit_pct",
    "mean completion time": "completion_mean_s",
    "video bitrate": "video_mbps",
    "stall time": "video_stall_s",
    "Jain's index": "jain",
    "utilisation": "utilisation",
}
NOUN = "|".join(sorted(COLUMNS, key=len, reverse=True))
RATIO = (
    rf"(?:(?P<percent>{NUMBER}|over 99\.9)% (?P<way>more|higher|longer|less|lower|shorter)"
    rf"|(?P<times>{NUMBER}) times the|(?P<about>about )?the same) (?P<noun>{NOUN})"
    rf"(?: \((?:(?P<own>{NUMBER}){UNIT} against (?P<other>{NUMBER}){UNIT})?(?:; )?"
    rf"(?:95% interval (?P<low>{NUMBER})%? to (?:over )?(?P<high>{NUMBER})(?P<scale>%| times))?\))?"
)
VALUES = (
    rf"an? (?P<noun>{NOUN}) of (?P<own>{NUMBER}){UNIT}(?: against (?P<other>{NUMBER}){UNIT})?"
    rf"(?: \(95% interval of the difference (?P<low>{NUMBER}) to (?P<high>{NUMBER})\))?"
)
OBJECTIVES = [
    None,
    "max throughput_norm",
    "max throughput_mbps if queue_delay_mean_ms <= 2 * best",
    "min queue_delay_p95_ms if throughput_norm >= 0.9 and retransmit_pct < 2",
]
OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def value_of(text):
    return float(text.replace("−", "-").replace(",", ""))


def assert_rounds_to(value, text):
    assert abs(value - value_of(text)) <= 0.500001 * 10 ** -len(text.partition(".")[2])


def random_results(seed):
    draw = np.random.default_rng(seed)
    names = ["cubic", *"abcde"][draw.integers(2) :][: draw.integers(2, 7)]
    count, unit = draw.integers(1, 7), draw.choice(["trace", "seed"])
    traffic = draw.choice(["bulk", "bulk", "transfers", "video", "competing"])
    scales = draw.lognormal(0, 1 if unit == "trace" else 0.01, count)

    def metric(usual, spread):
        spread, noise = spread * draw.choice([0.02, 0.3, 1]), draw.choice([0.003, 0.05, 0.3])
        levels = {name: usual * draw.lognormal(0, spread) for name in names}
        return {k: list(v * scales * draw.lognormal(0, noise, count)) for k, v in levels.items()}

    mbps, ms = metric(10, 0.3), metric(50, 2)
    columns = {"queue_delay_p95_ms": metric(200, 1), "retransmit_pct": metric(1, 1)}
    columns["capacity_mbps"] = list(scales * draw.choice([30] * 9 + [900]))
    if traffic == "transfers":
        columns |= {"completion_mean_s": metric(1, 1), "transfers_done": 9}
        columns |= {"transfers_unfinished": 0}
    if traffic == "video":
        columns |= {"video_mbps": metric(3, 0.5), "video_stall_s": metric(0.3, 1)}
    if count > 1 and draw.random() < 0.2:
        mbps[draw.choice(names)][0] = math.nan
    rows = rows_of(mbps, ms, unit, **columns)
    if traffic == "competing":
        rival = {k: list(np.multiply(v, draw.uniform(0.2, 1, count))) for k, v in mbps.items()}
        seconds = rows_of(rival, ms, unit, flow=1, flow_name="against", **columns)
        rows = [row for pair in zip(rows, seconds, strict=True) for row in pair]
    return results_of(rows, objective=OBJECTIVES[draw.integers(len(OBJECTIVES))])


def table_of(results):
    """summary.csv, with the means of fairness.csv over the same repeats."""
    table, fairness = results.summary.set_index("algorithm"), results.fairness
    if fairness.empty:
        return table
    whole = fairness.groupby(["trace", "seed"]).filter(lambda rows: len(rows) == len(table))
    return table.join(whole.groupby("algorithm")[["jain", "utilisation"]].mean())


def choice_by(objective, table):
    """The algorithms that meet the conditions, the best first."""
    aim, _, conditions = objective.partition(" if ")
    is_met = np.ones(len(table), bool)
    for condition in filter(None, conditions.split(" and ")):
        column, sign, bound = condition.split(" ", 2)
        best = table[column].min() if "<" in sign else table[column].max()
        is_met &= OPERATORS[sign](table[column], eval(bound, {"best": best}))
    return list(table[is_met].sort_values(aim[4:], ascending=aim.startswith("min")).index)


class Reader:
    def __init__(self, results):
        self.results, self.table = results, table_of(results)
        [self.answer], [self.row] = results.answers, results.recommendations.to_dict("records")
        self.checked = 0

    def column_of(self, noun, has_numbers):
        """A difference is of normalised means unless the objective names the absolute ones."""
        column = COLUMNS[noun]
        normalised = re.sub("_(mbps|ms)$", "_norm", column)
        has_traces = self.table["traces"].iloc[0] > 1
        is_named = column in self.row["objective"]
        if has_traces and not is_named and column != normalised in self.answer.table:
            assert not has_numbers, "an absolute mean beside a percentage of normalised ones"
            return normalised
        return column

    def check_ratio(self, found, name, other, table):
        is_summary = table is self.table
        column = (
            self.column_of(found["noun"], found["own"]) if is_summary else COLUMNS[found["noun"]]
        )
        ratios = [table[column][name] / table[column][other]]
        if found["own"]:
            assert_rounds_to(table[column][name], found["own"])
            assert_rounds_to(table[column][other], found["other"])
            ratios.append(value_of(found["own"]) / value_of(found["other"]))
        for ratio in ratios:
            if found["times"]:
                assert_rounds_to(ratio, found["times"])
            elif found["percent"] == "over 99.9":
                assert ratio < 0.001
            elif found["percent"]:
                assert (ratio > 1) == (found["way"] in ("more", "higher", "longer"))
                assert_rounds_to(abs(ratio - 1) * 100, found["percent"])
            else:
                assert abs(ratio - 1) < (0.01 if found["about"] else 0.0005)
        if found["low"]:
            row = self.results.ratios(column, other).set_index("algorithm").loc[name]
            for end in ("low", "high"):
                shown = row[end] if found["scale"] == " times" else min(row[end] - 1, 100) * 100
                assert_rounds_to(shown, found[end])
        self.checked += 1
        return ""

    def check_values(self, found, name, other):
        column = COLUMNS[found["noun"]]
        assert_rounds_to(self.table[column][name], found["own"])
        if found["other"]:
            assert_rounds_to(self.table[column][other], found["other"])
        if found["low"]:
            gap = self.table[column][name] - self.table[column][other]
            low, high = value_of(found["low"]), value_of(found["high"])
            assert low - 0.05 * abs(low) <= gap <= high + 0.05 * abs(high)
        self.checked += 1
        return ""

    def check_link_use(self, sentence):
        runs = self.results.runs.query("status == 'ok'")
        keys = ["tested", "trace", "seed"]
        use = (
            runs.groupby(keys)["throughput_mbps"].sum()
            / runs.groupby(keys)["capacity_mbps"].first()
        )
        means = use.unstack("tested").dropna().mean()
        assert means.max() < 0.1
        for shown, name in re.findall(rf"({NUMBER})% with ({NAME})", sentence):
            assert_rounds_to(100 * means[name.lower()], shown)
        return re.sub(rf"{NUMBER}% with", "", sentence)

    def without_counts(self, sentence):
        first, runs = self.table.iloc[0], self.results.runs.query("flow == 0")
        repeats = len(runs.drop_duplicates(["trace", "seed"]))
        failed = (runs["status"] == "failed").sum()
        for phrase in (
            f"over {first['recordings']} recordings",
            f"over {first['runs']} repeats",
            f"them: {repeats - first['runs']} of {repeats} repeats",
            f"itself failed in {failed} run",
            "within 1% in",
            "by under 1%",
            "fills even 10% of",
            "p95",
        ):
            sentence = sentence.replace(phrase, "")
        return sentence

    def leftover(self, sentence):
        if sentence.startswith("The link is filled"):
            return self.check_link_use(sentence)
        table, name = self.table, self.row["recommended"]
        if trace := re.search(r"furthest behind on (t\d)", sentence):
            table = self.results.traces.query(f"trace == '{trace[1]}'").set_index("algorithm")
            sentence = sentence.replace(trace[0], "")
        other = (re.search(rf"[Cc]ompared with ({NAME})\b", sentence) or ["", ""])[1].lower()
        name = (re.search(rf"^Ruled out: .*?\b({NAME}) has", sentence) or ["", name])[1].lower()
        sentence = re.sub(RATIO, lambda each: self.check_ratio(each, name, other, table), sentence)
        sentence = re.sub(VALUES, lambda each: self.check_values(each, name, other), sentence)
        return self.without_counts(sentence)


@pytest.mark.parametrize(
    "seed", [*range(60), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(60, 300))]
)
def test_every_number_follows_from_the_tables(seed):
    reader = Reader(random_results(seed))
    answer, row = reader.answer, reader.row
    sentences = [answer.headline, answer.certainty, answer.basis, *answer.sentences]
    for sentence in sentences + answer.cautions:
        assert not re.search(r"\d", reader.leftover(sentence)), sentence
    for column, means in answer.table.set_index("algorithm").items():
        if column in reader.table:
            assert means.to_dict() == pytest.approx(reader.table[column].to_dict(), nan_ok=True)

    if "hardly used" in answer.headline:
        return
    assert reader.checked >= 1
    eligible = choice_by(row["objective"], reader.table)
    assert row["recommended"] == "".join(eligible[:1])
    assert len(eligible) < 2 or row["runner_up"] == eligible[1]
    assert row["is_clear"] == answer.certainty.startswith("The choice is clear")


def test_noise_alone_seldom_gives_a_clear_choice():
    draw, names = np.random.default_rng(0), "abc"
    rows = [
        row
        for setting in range(200)
        for row in rows_of(
            {name: list(draw.lognormal(2, 0.03, 5)) for name in names},
            {name: list(draw.lognormal(3, 0.3, 5)) for name in names},
            setting=str(setting),
        )
    ]
    recommendations = results_of(rows).recommendations
    assert (recommendations["recommended"] != "").all()
    assert recommendations["is_clear"].mean() < 0.05
