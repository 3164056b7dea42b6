"""The finding of a search, in plain words."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import groupby

from cellbench.analysis.intervals import Interval, within
from cellbench.analysis.objectives import metric_and_flow
from cellbench.declarations.ranges import Range, shown
from cellbench.optimize.edges import Edge
from cellbench.optimize.networks import Knob, Network
from cellbench.optimize.search_task import LATER_BY, UNUSED, SearchTask
from cellbench.optimize.searching import KEPT_SHARE, Finding, Measurement
from cellbench.optimize.unused_capacity import Part, State
from cellbench.report.wording.objective import condition_words, full_noun
from cellbench.report.wording.sentences import adjectives_of, unit_of, with_interval
from cellbench.report.words import listed, number, title_of
from cellbench.support.units import format_ms, parse_ms

LEAST_FINDING = 0.01  # a smaller share is a tie
LEAST_PART = 0.1  # of the unused capacity, that gets a sentence
MOST_STEPS_NAMED = 3
_STATES = {
    State.TIMEOUT: "while TCP recovered from a timeout",
    State.PROBE_RTT: "in PROBE_RTT",
    State.RECEIVER: "while the receiver's buffer held the flow back",
    State.RECOVERY: "in fast recovery",
    State.WINDOW: "while the congestion window was full",
    State.PACING: "while the pacing rate was below the link's",
    State.OTHER: "while neither the window nor pacing held the sender back",
}


def is_share(task: SearchTask) -> bool:
    return bool(task.reference) or task.objective.column == UNUSED


def score_text(task: SearchTask, value: float) -> str:
    if not is_share(task):
        return number(value) + unit_of(task.objective.column)
    # Rounding must not make "nearly all" into "all".
    return "over 99.9%" if 0.9995 <= value < 1 else f"{100 * value:.1f}%".replace("-", "−")


def with_its_interval(task: SearchTask, interval: Interval, words: str = "") -> str:
    if task.objective.column == UNUSED:
        interval = within(interval, 0, 1)
    return with_interval(interval, partial(score_text, task), words)


def _metric_of(column: str, name: str) -> str:
    """As in "throughput of BBR". Harm and shares are of a flow that has a name of its own."""
    _, flow = metric_and_flow(column)
    if not flow:
        return f"{full_noun(column)} of {name}"
    return full_noun(column).replace(f" {flow}", f' the flow "{flow}"', 1) + f" in a run of {name}"


def score_words(task: SearchTask) -> str:
    objective, name, other = task.objective, title_of(task.algorithm), title_of(task.reference)
    if objective.column == UNUSED:
        return f"The score is the share of the capacity that {name} leaves unused."
    if task.reference:
        first, second = (other, name) if objective.lowest else (name, other)
        gap = f"the {_metric_of(objective.column, first)} − that of {second}"
        score = f"({gap}) ÷ the larger of the two"
    else:
        extreme = adjectives_of(objective.column)[2 + objective.lowest]
        score = f"the {_metric_of(objective.column, name)}. The search looked for the {extreme}"
    conditions = listed([condition_words(each) for each in objective.conditions], most=100)
    proviso = f" It counts only for an algorithm {conditions}." if conditions else ""
    return f"The score is {score}.{proviso}"


def claim(task: SearchTask, confirmed: Measurement) -> str:
    """The finding, without its network."""
    name, column, value = title_of(task.algorithm), task.objective.column, confirmed.score.value
    if column == UNUSED:
        return f"{name} leaves {score_text(task, value)} of the capacity unused"
    own = number(confirmed.score.metrics[column]) + unit_of(column)
    said = f"The {_metric_of(column, name)} is {own}"
    if not task.reference:
        return said
    theirs = number(confirmed.score.metrics[f"reference_{column}"]) + unit_of(column)
    return f"{said}, against {theirs} for {title_of(task.reference)},"


def network_words(network: Network) -> str:
    # A stretch that is longer than a step may be is made of equal steps.
    stretches = [
        (path, f"{sum(parse_ms(step.length) for step in steps) / 1000:.12g}s")
        for path, steps in groupby(network.steps, lambda s: f"{s.rate} and {s.delay} each way")
    ]
    if len(stretches) == 1:
        words = f"a constant {stretches[0][0]}"
    elif len(stretches) <= MOST_STEPS_NAMED:
        words = "a loop of " + ", then ".join(f"{length} of {path}" for path, length in stretches)
    else:
        words = f"a loop of {len(network.steps)} steps"
    keys = listed([f"{name} = {shown(value)}" for name, value in network.keys], most=100)
    return words + f", with {keys}" * bool(keys)


def headline(task: SearchTask, finding: Finding) -> str:
    confirmed, name = finding.confirmed, title_of(task.algorithm)
    if confirmed.score.error or not confirmed.interval:
        return f"The finding could not be confirmed on fresh seeds: {confirmed.score.error}."
    said = f"{claim(task, confirmed)} on {network_words(finding.network)}."
    if confirmed.score.miss:
        return f"On fresh seeds, the finding misses the objective's conditions. {said}"
    value, low, _ = confirmed.interval
    if task.reference and (value < LEAST_FINDING or low <= 0):
        reference = title_of(task.reference)
        return f"No network was found on which {name} is clearly behind {reference}. {said}"
    if is_share(task) and value < LEAST_FINDING:
        return f"No network was found on which {name} leaves even 1% of the capacity unused. {said}"
    return said


def _keeps(measurement: Measurement, other: Measurement) -> bool:
    return measurement.score.keeps(KEPT_SHARE, other.score)


def _may_be_noise(one: Measurement, other: Measurement) -> bool:
    """Whether their intervals overlap. An interval's missing ends are its estimate."""
    spans = [[each for each in m.interval or () if not math.isnan(each)] for m in (one, other)]
    return max(map(min, spans)) <= min(map(max, spans))


def _falls_short(task: SearchTask, finding: Finding, other: Measurement) -> str:
    """As in "only 12%, against 80%", or nothing if the other measurement keeps the score."""
    if _keeps(other, finding.confirmed):
        return ""
    if other.score.miss:
        return "of no account, since a condition is missed"
    values = (score_text(task, each.score.value) for each in (other, finding.confirmed))
    noise = ", though the intervals overlap" * _may_be_noise(other, finding.confirmed)
    return ", against ".join(values) + noise


def checks(task: SearchTask, finding: Finding) -> tuple[list[str], list[str]]:
    """What the checks of a confirmed finding show: sentences, and cautions."""
    sentences, cautions, other = list[str](), list[str](), finding.on_other_engine
    engine = "the real Mahimahi" if finding.other_engine == "mahimahi" else "the fast engine"
    if other.score.error:
        cautions.append(f"It was not checked on {engine}: {other.score.error.rstrip('.')}.")
    elif short := _falls_short(task, finding, other):
        cautions.append(f"It is not confirmed on {engine}, where the score is {short}.")
    else:
        sentences.append(
            f"It holds on {engine}, with a score of {score_text(task, other.score.value)}."
        )
    if later := finding.later:
        when = f"{format_ms(LATER_BY * task.setting('duration'))} later in a longer run"
        if later.score.error:
            cautions.append(f"It could not be measured {when}: {later.score.error}.")
        elif short := _falls_short(task, finding, later):
            cautions.append(
                f"It may be in part an effect of the start: {when}, the score is {short}."
            )
        else:
            score = score_text(task, later.score.value)
            sentences.append(f"It still holds {when}, with a score of {score}.")
    if finding.unshrunk.score.counts and not _keeps(finding.confirmed, finding.unshrunk):
        before = score_text(task, finding.unshrunk.score.value)
        cautions.append(
            f"On fresh seeds it keeps under {KEPT_SHARE:.0%} of the {before} of the network from "
            f"which it was shrunk, which is trial {finding.trial.number}."
        )
    return sentences, cautions


def knob_words(knob: Knob, network: Network) -> str:
    is_of_one = len(knob.steps) == 1 < len(network.steps)
    return f"{knob.name} of step {knob.steps[0] + 1}" if is_of_one else knob.name


def limits_of(task: SearchTask, network: Network, knob: Knob, edges: list[Edge]) -> list[str]:
    """Where half of the score is kept as one knob moves, and where it is not or is unknown."""
    span, held = task.space.span(knob), [network.value(knob), *(edge.holds_at for edge in edges)]
    if isinstance(span, Range):
        holds = " to ".join(
            dict.fromkeys(shown(pick(held, key=span.amount)) for pick in (min, max))
        )
    else:
        holds = ", ".join(dict.fromkeys(map(shown, held)))
    gone = [shown(edge.gone_at) for edge in edges if edge.gone_at is not None]
    gone += [f"{shown(e.unknown_at)} (no score)" for e in edges if e.unknown_at is not None]
    return [holds, ", ".join(gone) or "nowhere"]


def _details(part: Part) -> str:
    mean = {name: number(value) for name, value in part.means.items()}
    if part.state is State.OTHER:
        return ". Packets were then on their way to the link, or being lost"
    words = f". The window then averaged {mean['cwnd']} packets"
    words += f", where the path held {mean['bdp_packets']}"
    if part.state is State.PACING:
        words += f", and the pacing rate {mean['pacing_rate_mbps']} Mbit/s"
    if math.isnan(part.means["bw_mbps"]):
        return words
    return (
        f"{words}. Its bandwidth estimate averaged {mean['bw_mbps']} Mbit/s on a link of "
        f"{mean['capacity_mbps']}, and its minimum RTT {mean['min_rtt_ms']} ms on a base RTT of "
        f"{mean['base_rtt_ms']}"
    )


def unused_sentences(parts: list[Part]) -> Iterator[str]:
    for part in (each for each in parts if each.share >= LEAST_PART):
        state = _STATES[part.state]
        yield f"{part.share:.0%} of the unused capacity went by {state}{_details(part)}."
