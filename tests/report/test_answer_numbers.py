"""Every number in every sentence of an answer, held against the tables, on random results.

Each kind of phrase is checked and then struck out. No digit may be left over.
"""

import math
import operator
import re

import numpy as np
import pytest
from made_up import arrivals, results_of, rows_of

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
    "median completion time": "completion_p50_s",
    "p95 completion time": "completion_p95_s",
    "p99 completion time": "completion_p99_s",
    "p95 frame delay": "frame_delay_p95_ms",
    "share of late or lost frames": "frames_late_pct",
    "user_load_s": "user_load_s",
    "user_score": "user_score",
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
COST = r"more retransmitted bytes(?: for the [a-z ]+)?:"
OBJECTIVES = [
    None,
    "max throughput_norm",
    "max throughput_mbps if queue_delay_mean_ms <= 2 * best",
    "min queue_delay_p95_ms if throughput_norm >= 0.9 and retransmit_pct < 2",
]
OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def each_seed(quick, in_all):
    slow = (pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, in_all))
    return pytest.mark.parametrize("seed", [*range(quick), *slow])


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
        own, theirs = table[column][name], table[column][other]
        ratios = [1 if own == theirs else own / theirs]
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

    def check_values(self, found, name, other, table):
        column = COLUMNS[found["noun"]]
        assert_rounds_to(table[column][name], found["own"])
        if found["other"]:
            assert_rounds_to(table[column][other], found["other"])
        if found["low"]:
            gap = table[column][name] - table[column][other]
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
        sentence = re.sub(COST, r"a retransmission rate of", sentence)
        sentence = re.sub(
            r" \(going by lower bounds\)|going by lower bounds; |(?<= of )at least ", "", sentence
        )
        sentence = re.sub(RATIO, lambda each: self.check_ratio(each, name, other, table), sentence)
        sentence = re.sub(
            VALUES, lambda each: self.check_values(each, name, other, table), sentence
        )
        return self.without_counts(sentence)


@each_seed(quick=60, in_all=300)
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


def random_arrivals(seed):
    draw = np.random.default_rng(seed)
    names, count = ["cubic", *"ab"][: draw.integers(2, 4)], draw.integers(1, 6)
    scales = draw.lognormal(0, 1.5, count)
    shared = {"count": draw.choice([60, 150, *[900] * 8], count), "capacity_mbps": 10}
    shared["offered_mbps"] = list(draw.lognormal(1, 1, count))
    parts = [
        arrivals(
            name,
            scales * draw.lognormal(0, 0.5) * draw.lognormal(0, 0.3, count),
            draw.choice([1, 1, 1, 1.02, 1.3, 2], count),
            draw.integers(0, 9, count),
            retransmit_pct=list(draw.lognormal(0, 1, count)),
            **shared,
        )
        for name in names
    ]
    objectives = [None, None, "min completion_p50_s if completion_p95_s <= 1.5 * best"]
    return results_of(*parts, objective=objectives[draw.integers(3)])


class TailReader(Reader):
    def check_each(self, found, column):
        for shown, name in re.findall(rf"({NUMBER})(?: s)? with ({NAME})", found):
            assert_rounds_to(self.table[column][name.lower()], shown)
        return ""

    def check_leads(self, sentence, column):
        times, doubled = (
            self.results.traces.pivot_table(each, "trace", "algorithm")[
                self.answer.recommendation.eligible or self.table.index
            ]
            for each in (column, twin_of(column))
        )
        counts = dict(re.findall(rf"with ({NAME}|no single algorithm) on (\d)", sentence))
        assert sentence.startswith(f"Of {len(times)} ")
        assert sum(map(int, counts.values())) == len(times)
        for name in times:
            others = times.drop(columns=name).min(axis=1)
            stays = (doubled[name] <= 1.05 * times[name]) | (0.99 * doubled[name] <= others)
            leads = (times[name] <= 0.99 * others) & stays
            assert int(counts.get(name.replace("cubic", "CUBIC"), 0)) == leads.sum()
        return ""

    def leftover(self, sentence):
        runs = self.results.runs.query("algorithm == 'cubic'")
        fewest = int((runs["transfers_done"] + runs["transfers_unfinished"]).min())
        loads = runs["offered_mbps"] / 10
        if sentence.startswith("Unfinished transfers per flow"):
            return self.check_each(sentence, "transfers_unfinished")
        if found := re.fullmatch(rf"The ({NOUN}) is at least (.*)\. If each (.*)", sentence):
            column = COLUMNS[found[1]]
            return self.check_each(found[2], column) + self.check_each(found[3], twin_of(column))
        if found := re.match(rf"Of \d recordings, the ({NOUN})", sentence):
            return self.check_leads(sentence, COLUMNS[found[1]])
        if found := re.match(rf"One slow recording, (t\d), .* the ({NOUN}) is", sentence):
            rivals = self.results.traces["algorithm"].isin(self.answer.recommendation.eligible)
            times = self.results.traces[rivals].groupby("trace")[COLUMNS[found[2]]].mean()
            assert found[1] == times.idxmax()
            sentence = sentence.replace(found[1], "")
        for phrase in (
            f"as few as {fewest} transfers",
            f"200 transfers in every run, and one has {fewest}.",
            f"80% of the capacity or more in {(loads >= 0.8).sum()} of {len(runs)} repeats",
            "80% of the capacity or more," * (len(runs) == 1),
            f"reaches {loads.max():,.0%}",
        ):
            sentence = sentence.replace(phrase, "")
        return super().leftover(sentence).replace("p99", "")


def twin_of(column):
    return column.removesuffix("_s") + "_doubled_s"


@each_seed(quick=20, in_all=150)
def test_every_number_on_open_loop_transfers_follows_from_the_tables(seed):
    reader = TailReader(random_arrivals(seed))
    answer, table = reader.answer, reader.table
    for sentence in [answer.headline, answer.certainty, *answer.sentences, *answer.cautions]:
        assert not re.search(r"\d", reader.leftover(sentence)), sentence
    for column in answer.table.filter(like="completion"):
        is_bound = table[twin_of(column)] > 1.05 * table[column]
        assert answer.lower_bounds.get(column, []) == list(table.index[is_bound])

    # A leader that is not overtaken even if all its unfinished transfers double is recommended.
    if " if " not in reader.row["objective"]:
        times, doubled = table["completion_p95_s"], table["completion_p95_doubled_s"]
        leader, second = times.sort_values().index[:2]
        if doubled[leader] < times[second]:
            assert leader in answer.recommendation.tied
        elif doubled[leader] > 1.05 * times[second]:
            assert leader not in answer.recommendation.tied


def random_calls(seed):
    """A download or a video beside one or two calls, and at times beside plain UDP too."""
    draw = np.random.default_rng(seed)
    names, count = ["cubic", *"abc"][: draw.integers(2, 5)], draw.integers(1, 6)

    def metric(usual, spread):
        levels = {name: usual * draw.lognormal(0, spread) for name in names}
        return {name: list(each * draw.lognormal(0, 0.2, count)) for name, each in levels.items()}

    def call():
        columns = {"frame_delay_p95_ms": metric(200, 1), "frames_lost_pct": 0.0}
        columns["frames_late_pct"] = metric(draw.choice([0, 0.5, 5]), 1)
        columns["frames_stuck_pct"] = {name: draw.choice([0, 0, 0, 9.0]) for name in names}
        return {"kind": "call", "algorithm": "call", **columns, **alone}

    alone = {"frame_delay_p95_alone_ms": list(draw.uniform(20, 90, count))}
    alone["frames_late_alone_pct"] = list(draw.uniform(0, 3, count))
    first = {"retransmit_pct": metric(1, 1)}
    if draw.random() < 0.3:
        first |= {"kind": "video", "video_mbps": metric(3, 0.5), "video_stall_s": metric(0.3, 1)}
    flows = [first, *(call() for _ in range(draw.integers(1, 3)))]
    if draw.random() < 0.3:
        flows.append({"kind": "udp", "algorithm": "udp", "queue_delay_p95_ms": metric(900, 1)})
    rows = [
        rows_of(metric(10, 0.4), metric(50, 1), flow=index, flow_name=f"f{index}", **columns)
        for index, columns in enumerate(flows)
    ]
    return results_of(*zip(*rows, strict=True))


class CallReader(Reader):
    def means_of(self, kind, column):
        return self.results.runs.query(f"kind == '{kind}'").groupby("tested")[column].mean()

    def leftover(self, sentence):
        if found := re.fullmatch(rf"Alone, \D+95\D+({NUMBER}) ms, and ({NUMBER})%\D+", sentence):
            assert_rounds_to(self.means_of("call", "frame_delay_p95_alone_ms")["cubic"], found[1])
            assert_rounds_to(self.means_of("call", "frames_late_alone_pct")["cubic"], found[2])
            return ""
        if sentence.startswith("The UDP traffic"):
            for shown, name in re.findall(rf"({NUMBER}) ms with ({NAME})", sentence):
                assert_rounds_to(self.means_of("udp", "queue_delay_p95_ms")[name.lower()], shown)
            sentence = re.sub(rf"{NUMBER} ms with", "", sentence)
        calls = self.results.runs.query("kind == 'call'")["flow"].nunique()
        return super().leftover(sentence.replace(f"the means of {calls} calls", ""))


@each_seed(quick=20, in_all=150)
def test_every_number_on_a_call_follows_from_the_tables(seed):
    reader = CallReader(random_calls(seed))
    answer, table, name = reader.answer, reader.table, reader.row["recommended"]
    for sentence in [answer.headline, answer.certainty, *answer.sentences, *answer.cautions]:
        assert not re.search(r"\d", reader.leftover(sentence)), sentence
        assert "queuing delay" not in sentence or sentence.startswith("The UDP traffic")
    for column in ("frame_delay_p95_ms", "frames_late_pct"):
        assert table[column].to_dict() == pytest.approx(reader.means_of("call", column).to_dict())
    assert name == choice_by(reader.row["objective"], table)[0]
    stuck = reader.means_of("call", "frames_stuck_pct")
    assert set(answer.lower_bounds.get("frame_delay_p95_ms", [])) == set(stuck.index[stuck > 0])
    cost = table.get("video_mbps", table["throughput_norm"])
    assert ("at the expense" in reader.row["caveats"]) == (cost[name] < 0.75 * cost.max())


def random_workload(seed):
    """A program that is idle or not, with or without its own numbers, some of which it may lack."""
    draw = np.random.default_rng(seed)
    names, count = [*"abcd"][: draw.integers(2, 5)], draw.integers(1, 6)

    def metric(usual, spread):
        levels = {name: usual * draw.lognormal(0, spread) for name in names}
        return {name: list(each * draw.lognormal(0, 0.1, count)) for name, each in levels.items()}

    columns = {"kind": "program", "capacity_mbps": 10, "idle_pct": metric(40, 0.2)}
    objective, mbps = None, draw.uniform(0.3, 5)
    if seed % 4:
        columns |= {"user_load_s": metric(draw.lognormal(0, 4), 0.5), "user_score": metric(-3, 1)}
        columns |= {f"user_constant_{letter}": 0.0 for letter in "uvwxyz"[: draw.integers(7)]}
        objective = [None, "min user_load_s", "max user_score if user_load_s <= 2 * best"][seed % 3]
        mbps = draw.choice([mbps, 9.5])
        if draw.random() < 0.3:
            columns["user_load_s"]["a"][0] = math.nan
    return results_of(rows_of(metric(mbps, 0.02), metric(50, 1), **columns), objective=objective)


class WorkloadReader(Reader):
    def leftover(self, sentence):
        table, runs = self.table, self.results.runs
        listings = {f"The mean of {name} is": table[name] for name in table.filter(like="user_")}
        listings["The link is filled to"] = 100 * table["throughput_mbps"] / 10
        listings["The program's idle time is"] = table["idle_pct"]
        for opening, means in listings.items():
            if sentence.startswith(opening):
                said = re.findall(rf"({NUMBER}){UNIT} with ({NAME})", sentence)
                assert [name for _, name in said] == list(means.dropna().index)
                for shown, name in said:
                    assert_rounds_to(means[name], shown)
                return re.sub(rf"{NUMBER}{UNIT} with", "", sentence)
        of_a = runs.query("algorithm == 'a'").filter(like="user_load_s")
        sentence = sentence.replace(f"in {of_a.isna().sum().sum()} of {len(of_a)} run", "")
        hidden = len(set(table.filter(like="user_")) - set(self.answer.table))
        return super().leftover(sentence.replace(f"has {hidden} more of", ""))


@each_seed(quick=16, in_all=100)
def test_every_number_on_a_workload_follows_from_the_tables(seed):
    reader = WorkloadReader(random_workload(seed))
    answer, table, objective = reader.answer, reader.table, reader.row["objective"]
    for sentence in [answer.headline, answer.certainty, *answer.sentences, *answer.cautions]:
        assert not re.search(r"\d", reader.leftover(sentence)), sentence
    for column, means in answer.table.set_index("algorithm").items():
        assert means.to_dict() == pytest.approx(table[column].to_dict(), nan_ok=True)
    can_choose = objective and not (objective.startswith("min") and table["user_load_s"].hasnans)
    assert reader.row["recommended"] == (choice_by(objective, table)[0] if can_choose else "")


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
