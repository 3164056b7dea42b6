"""The outcome of a tuning, in plain words."""

import math
from collections import defaultdict
from collections.abc import Iterator

from cellbench.analysis.conditions import Check
from cellbench.analysis.paired import Evidence
from cellbench.analysis.ranking import TIE_PCT, Ranking
from cellbench.optimize.gain import FRONT, Gain, Standing
from cellbench.optimize.tuning import Effect
from cellbench.optimize.tuning_task import CHANGED, HARMED, TUNED
from cellbench.report.wording.objective import full_noun
from cellbench.report.wording.sentences import Difference, told_apart
from cellbench.report.words import counted, listed, title_of

HARM_TIE = 0.01  # of a flow's goodput


def _difference(standing: Standing, column: str) -> Difference:
    ranking, bounded = Ranking(standing.evidence[column]), standing.bounded.get(column, ())
    return Difference(column, ranking, TUNED, standing.base, bounded, noun=full_noun(column))


def _miss(check: Check, name: str) -> str:
    """As in "throughput_norm >= 0.9 (it has 0.85)"."""
    mean = check.ranking.mean[name]
    limit = f", against {told_apart(check.limit, mean)}" * bool(check.condition.factor)
    return f"{check.condition} (it has {told_apart(mean, check.limit)}{limit})"


def standing_sentences(standing: Standing, of_set: str) -> Iterator[str]:
    """Says how the tuned variant differs from its base, and which of them misses a condition."""
    base, where = title_of(standing.base), f"On the {of_set} set"
    columns = [each for each in standing.objective.columns if standing.has(each)]
    if columns:
        differences = listed([_difference(standing, each).in_full() for each in columns])
        recordings = counted(standing.recordings, "recording")
        yield f"{where} ({recordings}), against {base}, it has {differences}."
    if standing.gain is Gain.UNKNOWN:
        lacking = listed([each for each in standing.objective.columns if each not in columns])
        yield f"{where}, it or {base} has no {lacking}, or only lower bounds on it."
        return
    for name, subject in ((TUNED, "the tuned variant"), (standing.base, base)):
        if missed := standing.missed_by(name):
            yield f"{where}, {subject} misses {listed([_miss(each, name) for each in missed])}."


def _doubt(test: Standing) -> str:
    if test.is_one_sample:
        return "the test set is a single sample"
    if test.is_bounded:
        return "some of its means are only lower bounds"
    if not test.is_clearly_better:
        return "on the test set, it could be noise"
    return f"the intervals allow it to miss {test.in_doubt[0].condition}"


def headline(training: Standing, test: Standing) -> str:
    base = title_of(training.base)
    if training.gain is Gain.MISSES:
        return "No candidate met the objective's conditions. The tuned variant is the nearest miss."
    if not training.is_gain:
        return f"Tuning found nothing better than {base}, even on the training set."
    if test.gain is Gain.UNKNOWN:
        return "Whether the gain carries over is unknown: the test set lacks a metric."
    if test.gain is Gain.MISSES:
        return (
            "The gain does not carry over: on the test set, the tuned variant misses a condition."
        )
    if test.gain is Gain.NONE:
        stands = "behind" if test.lead_pct <= -TIE_PCT else "level with"
        return (
            f"The gain does not carry over: on the test set, the tuned variant's mean is {stands} "
            f"that of {base}."
        )
    if not test.is_clear:
        return f"It is not clear that the gain carries over: {_doubt(test)}."
    if test.gain is Gain.QUALIFIES:
        return (
            "The gain carries over: on the test set, the tuned variant meets the objective's "
            f"conditions, and {base} does not."
        )
    is_halved = training.gain is Gain.AHEAD and test.lead_pct < training.lead_pct / 2
    part = "Less than half of the gain" if is_halved else "The gain"
    return f"{part} carries over: on the test set, the tuned variant is clearly ahead of {base}."


def standing_cautions(standing: Standing, of_set: str) -> Iterator[str]:
    if standing.synthetic:
        traces = counted(standing.synthetic, "SYNTHETIC trace")
        yield f"The {of_set} set has {traces}, drawn from a model."
    by_count = defaultdict(list)
    for column in dict.fromkeys([*standing.objective.columns, *FRONT]):
        if (found := standing.evidence.get(column)) and found.repeats < standing.repeats:
            by_count[standing.repeats - found.repeats].append(column)
    for count, columns in by_count.items():
        yield (
            f"On the {of_set} set, {count} of each algorithm's {standing.repeats} runs "
            f"{'is' if count == 1 else 'are'} left out of {listed(columns)}: one of the algorithms "
            "failed there, or has only a lower bound."
        )


def harm_sentences(harm: Evidence | None, base: str) -> tuple[list[str], list[str]]:
    """What a CUBIC flow loses beside each, and a caution if the tuned variant is the greedier."""
    if not harm or not {TUNED, base} <= harm.values.keys():
        return [], ["The harm to a CUBIC flow is unknown: its runs failed, or delivered nothing."]
    ranking, names = Ranking(harm), {TUNED: "the tuned variant", HARMED: "another CUBIC flow"}
    losses = [
        f"{100 * mean:.1f}% beside {names.get(name, title_of(name))}"
        for name, mean in ranking.mean.items()
    ]
    sentences = [f"Of the goodput that it gets alone, a CUBIC flow loses {listed(losses)}."]
    gap, low, high = ranking.difference(TUNED, base)
    interval = f" (95% interval {100 * low:+.1f} to {100 * high:+.1f})" * (not math.isnan(low))
    size = f"{100 * gap:+.1f} percentage points{interval}".replace("-", "−")
    if gap < HARM_TIE:
        return [*sentences, f"Tuning changed the harm by {size}."], []
    verb = "may be" if low <= 0 or harm.is_one_sample else "is"
    return sentences, [
        f"The tuned variant {verb} greedier than {title_of(base)}: its harm to a CUBIC flow "
        f"differs by {size}."
    ]


def _size(ranking: Ranking) -> float:
    return abs(ranking.lead_pct(CHANGED, TUNED))


def _is_clear(ranking: Ranking) -> bool:
    differs = ranking.beats(CHANGED, TUNED) or ranking.beats(TUNED, CHANGED)
    return differs and not ranking.evidence.is_one_sample


def by_size(effects: list[Effect]) -> dict[str, list[Ranking]]:
    """The changes that each parameter made. The parameter with the largest is the first."""
    found: dict[str, list[Ranking]] = {effect.parameter: [] for effect in effects}
    for effect in effects:
        found[effect.parameter] += effect.rankings.values()
    return dict(sorted(found.items(), key=lambda item: -max(map(_size, item[1]), default=0)))


def mattered_sentences(effects: list[Effect], idle: dict[str, str]) -> Iterator[str]:
    kinds = defaultdict(list)
    for name, rankings in by_size(effects).items():
        if any(map(_is_clear, rankings)):
            kinds["Clearly mattered, the largest change first"].append(name)
        elif any(_size(each) >= TIE_PCT for each in rankings):
            kinds["Changed the result by no more than noise could"].append(name)
        elif any(effect.error for effect in effects if effect.parameter == name):
            kinds["Not known, since a value gave no score"].append(name)
        else:
            kinds[f"Changed the result by under {TIE_PCT:g}%"].append(name)
    for kind in sorted(kinds, key=lambda words: not words.startswith("Clearly")):
        yield f"{kind}: {', '.join(kinds[kind])}."
    for name, reason in idle.items():
        yield f"{name} has no effect while {reason}, so the tuned variant does not set it."
