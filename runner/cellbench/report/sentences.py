"""A ranking in plain words."""

import math
from dataclasses import dataclass

from cellbench.analysis.intervals import Interval
from cellbench.analysis.ranking import Ranking, dominated
from cellbench.report.words import listed, number, title_of

NEAR_PCT = 5  # of throughput, which most would give up for much less delay
COSTLY_PCT = 20  # of throughput, a price that belongs in the headline
COSTLY_FACTOR = 2  # of delay, likewise


@dataclass(frozen=True)
class Measure:
    name: str  # as in "no clear difference in ..."
    best: str  # as in "CUBIC has ..."
    column: str
    unit: str
    lowest: bool = False
    more: str = "more"
    less: str = "less"


THROUGHPUT = Measure("throughput", "the most throughput", "throughput_mbps", " Mbit/s")
DELAY = Measure("delay", "the least queuing delay", "queue_delay_mean_ms", " ms", lowest=True)
FAIRNESS = Measure("fairness", "the highest Jain's index", "jain", "", False, "higher", "lower")
COMPLETION = Measure(
    "completion time", "the shortest mean completion time", "completion_mean_s", " s", True
)
VIDEO = Measure("video bitrate", "the highest video bitrate", "video_mbps", " Mbit/s")


def titles(names: list[str], last_word: str = "and") -> str:
    return listed([title_of(name) for name in names], last_word)


def _percent(ratio: float) -> str:
    size_pct = abs(ratio - 1) * 100
    # Rounding must not make "nearly all" into "all".
    return f"{size_pct:,.{1 if size_pct < 9.95 or 99 < size_pct < 100 else 0}f}%"


def _signed(ratio: float) -> str:
    return "over +10,000%" if ratio > 101 else "−+"[ratio >= 1] + _percent(ratio)


def change(ratio: Interval, measure: Measure, then: str) -> str:
    """Describes a ratio, as in "12% less than BBR (95% interval −15% to −9.1%)"."""
    word = measure.more if ratio.estimate > 1 else measure.less
    size = "infinitely" if math.isinf(ratio.estimate) else _percent(ratio.estimate)
    if math.isnan(ratio.low):
        return f"{size} {word} {then}"
    return f"{size} {word} {then} (95% interval {_signed(ratio.low)} to {_signed(ratio.high)})"


def leader_sentence(ranking: Ranking, measure: Measure, absolute: dict[str, float]) -> str:
    leader, *tied = ranking.tied
    name, amount = title_of(leader), number(absolute[leader]) + measure.unit
    if len(ranking.order) == 1:
        return f"Only {name} has a {measure.name} to show: {amount}."
    if ranking.tied == ranking.order:
        return f"No clear difference in {measure.name}: all are within 1% of {name}'s {amount}."
    rival = ranking.order[len(ranking.tied)]
    lead = change(ranking.ratio(leader, rival), measure, f"than {title_of(rival)}")
    words = f"{name} has {measure.best}, {amount}: {lead}."
    if tied:
        words += f" No clear difference from {titles(tied, 'or')}: under 1%."
    if unsure := ranking.level[len(ranking.tied) :]:
        always = ", though it is there every time" * all(map(ranking.always_leads, unsure))
        words += f" No clear difference from {titles(unsure, 'or')}: "
        words += f"the lead varies too much{always}."
    return words


def trade_off_sentences(throughput: Ranking, delay: Ranking) -> list[str]:
    dominated_by, fastest = dominated(throughput, delay), throughput.leader
    pairs = [f"{title_of(name)} (by {title_of(winner)})" for name, winner in dominated_by.items()]
    sentences = [
        f"Dominated in throughput and delay: {listed(pairs)}."
        if pairs
        else "No algorithm is clearly dominated."
    ]
    lowest = (1 - NEAR_PCT / 100) * throughput.mean[fastest]
    near = next(name for name in delay.order if throughput.mean[name] >= lowest)
    if (other := delay.leader if near == fastest else near) != fastest:
        opening = f"Within {NEAR_PCT}% of the most throughput, the least delay is that of"
        sentences.append(
            f"{opening if other == near else 'Low delay has a price with'} {title_of(other)}: "
            f"against {title_of(fastest)}, it has "
            f"{change(delay.ratio(other, fastest), DELAY, 'delay')} for "
            f"{change(throughput.ratio(other, fastest), THROUGHPUT, 'throughput')}."
        )
    return sentences


def _pick(ranking: Ranking, aim: str, names: list[str] | None = None) -> str:
    """Names the algorithms to choose for an aim.

    The leader is the best choice even where noise hides its lead: an algorithm that is not clearly
    behind may still be far behind.
    """
    doubt = " (no clear lead)" * (ranking.level != ranking.tied)
    return f"{titles(names or ranking.tied, 'or')} for {aim}{doubt}"


def choice(throughput: Ranking, delay: Ranking) -> str:
    """Says which algorithm to choose for a single bulk flow. The text begins in lower case."""
    if throughput.is_open and delay.is_open:
        return "there is no clear difference between the algorithms"
    both = [name for name in delay.tied if name in throughput.tied]
    fast, quick = _pick(throughput, "throughput", both), _pick(delay, "low delay", both)
    cheapest = throughput.ratio(max(delay.tied, key=throughput.mean.__getitem__), throughput.leader)
    if cheapest.estimate < 1 - COSTLY_PCT / 100:  # a starved flow has little delay too
        quick += f" at {_percent(cheapest.estimate)} less throughput"
    calmest = delay.ratio(min(throughput.tied, key=delay.mean.__getitem__), delay.leader)
    if COSTLY_FACTOR <= calmest.estimate < math.inf:
        fast += f" at {calmest.estimate:,.{int(calmest.estimate < 9.95)}f} times the delay"
    if throughput.tied == throughput.order:
        return f"choose {quick}; there is no clear difference in throughput"
    if delay.tied == delay.order:
        return f"choose {fast}; there is no clear difference in delay"
    if both:
        return f"choose {fast} and{quick.removeprefix(titles(both, 'or'))}"
    return f"choose {fast}, and {quick}"


def choice_for(ranking: Ranking, measure: Measure) -> str:
    if ranking.is_open:
        return f"there is no clear difference in {measure.name}"
    return f"choose {_pick(ranking, measure.name)}"
