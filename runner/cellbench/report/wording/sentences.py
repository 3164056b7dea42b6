"""The difference between two algorithms in one metric, in plain words."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

from cellbench.analysis.calls import FRAMES_LATE
from cellbench.analysis.intervals import Interval
from cellbench.analysis.ranking import TIE_PCT, Ranking
from cellbench.analysis.tails import P50
from cellbench.report.words import listed, name_and_unit, number, title_of

MOST_DIGITS = 9
VAGUE_PCT = 5  # an interval that reaches further does not show that two means are about the same
LEAST_TIMES = 2  # from this ratio up, "2.9 times" reads better than "190% more"


_NOUNS = {
    P50: "median completion time",
    "queue_delay_mean_ms": "queuing delay",
    "queue_delay_mean_norm": "queuing delay",
    "retransmit_pct": "retransmission rate",
    FRAMES_LATE: "share of late or lost frames",
    "frames_lost_pct": "share of lost frames",
    "frames_stuck_pct": "share of stuck frames",
    "video_stall_s": "stall time",
    "video_startup_s": "start-up time",
    "video_stalls": "number of stalls",
    "video_switches": "number of switches",
    "transfers_unfinished": "number of unfinished transfers",
    "transfers_done": "number of finished transfers",
    "window_s": "running time",
    "jain": "Jain's index",
}


def titles(names: list[str], last_word: str = "and") -> str:
    return listed([title_of(name) for name in names], last_word)


def each_with(means: dict[str, float], unit: str = "") -> str:
    """As in "3 s with CUBIC and 2 s with BBR"."""
    return listed([f"{number(mean)}{unit} with {title_of(name)}" for name, mean in means.items()])


def noun_of(column: str) -> str:
    """What a column is called within a sentence."""
    name = _NOUNS.get(column) or name_and_unit(column)[0]
    is_proper = name.startswith("Jain") or name[:2].isupper()
    return name if is_proper else name[0].lower() + name[1:]


def unit_of(column: str) -> str:
    """What follows a column's number within a sentence."""
    unit = name_and_unit(column)[1]
    if unit.startswith("%"):
        return "%"
    return f" {unit}" if unit in ("Mbit/s", "ms", "s", "packets", "bytes") else ""


def adjectives_of(column: str) -> tuple[str, str, str, str]:
    """The words for more, less, the most and the least of a column."""
    noun = noun_of(column)
    if noun.endswith(("put", "delay")):
        return "more", "less", "most", "least"
    if noun.endswith("time"):
        return "longer", "shorter", "longest", "shortest"
    return "higher", "lower", "highest", "lowest"


def with_digits(value: float, digits: int) -> str:
    """Formats a number with so many significant digits, never with an exponent."""
    if not value or not math.isfinite(value):
        return number(value)
    size = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    return f"{value:.{max(0, digits - 1 - size)}f}".replace("-", "−")


def as_shown(value: float, digits: int) -> float:
    return float(with_digits(value, digits).replace("−", "-"))


def percent(ratio: float, limit: float = math.nan) -> str:
    """How far a ratio is from 1, with the digits that it takes to tell it from a limit on it."""
    size_pct, limit_pct = abs(ratio - 1) * 100, abs(limit - 1) * 100
    if 99.95 <= size_pct < 100:  # rounding must not make "nearly all" into "all"
        return "over 99.9%"
    usual = 1 if size_pct < 9.95 or 99 < size_pct < 100 else 0
    enough = (n for n in range(usual, 5) if round(size_pct, n) != round(limit_pct, n))
    return f"{size_pct:,.{next(enough, usual)}f}%"


def _times(ratio: float) -> str:
    return "infinite" if math.isinf(ratio) else with_digits(ratio, 2)


def signed_percent(ratio: float) -> str:
    """How far a ratio is from 1, and which way."""
    if ratio > 101:
        return "over +10,000%"
    size = percent(ratio).replace("over 99.9", "100")
    return size if size == "0.0%" else "−+"[ratio > 1] + size


def with_interval(
    interval: Interval, text: Callable[[float], str] = number, words: str = ""
) -> str:
    """As in "3.1 (2.7 to 3.6)", or the estimate alone if no interval would show."""
    estimate, low, high = interval
    if math.isnan(low) or text(low) == text(high):
        return text(estimate)
    return f"{text(estimate)} ({words}{text(low)} to {text(high)})"


def _of_ratio(ratio: Interval) -> str:
    if ratio.estimate >= LEAST_TIMES:
        return f"{_times(ratio.low)} to {_times(ratio.high)} times"
    return f"{signed_percent(ratio.low)} to {signed_percent(ratio.high)}"


@dataclass(frozen=True)
class Difference:
    """One algorithm against another in one column.

    A percentage stands beside two numbers only if they give it, as they are rounded.
    """

    column: str
    ranking: Ranking
    name: str
    other: str
    bounded: Collection[str] = ()  # the algorithms whose mean is only a lower bound
    limit: float = math.nan  # a condition's bound on the ratio
    noun: str = ""  # in place of the column's usual one

    @property
    def _noun(self) -> str:
        return self.noun or noun_of(self.column)

    @property
    def _means(self) -> tuple[float, float]:
        return self.ranking.mean[self.name], self.ranking.mean[self.other]

    @property
    def _is_ratio(self) -> bool:
        # A percentage of an index or of a percentage would be misread, and one of 0 is none.
        is_share = unit_of(self.column) in ("", "%") and not self.column.endswith("_norm")
        return min(self._means) > 0 and not is_share and self.column != "video_stall_s"

    def _in_words(self, own: float, theirs: float) -> str:
        ratio, noun = own / theirs, self._noun
        if ratio >= LEAST_TIMES:
            return f"{_times(ratio)} times the {noun}"
        if (size := percent(ratio, self.limit)) == "0.0%":
            return f"the same {noun}"
        return f"{size} {adjectives_of(self.column)[ratio < 1]} {noun}"

    def _change(self, *notes: str) -> str:
        (own, theirs), words = self._means, self._in_words(*self._means)
        bounds = self.name in self.bounded, self.other in self.bounded
        _, low, high = self.ranking.ratio(self.name, self.other)
        if all(bounds) or (any(bounds) and low <= 1 <= high):  # "at least" would promise a gap
            notes = ("going by lower bounds", *notes)
        elif any(bounds):  # the gap can only widen if it is the larger mean that is too low
            words = f"at {'least' if bounds[own < theirs] else 'most'} {words}"
        return words + f" ({'; '.join(notes)})" * bool(notes)

    def _is_told_by(self, digits: int) -> bool:
        shown = [as_shown(each, digits) for each in self._means]
        return not self._is_ratio or self._in_words(*shown) == self._in_words(*self._means)

    def both(self) -> str:
        """As in "3.1 s against 4.2 s"."""
        digits = next(filter(self._is_told_by, range(3, MOST_DIGITS)), MOST_DIGITS)
        unit = unit_of(self.column)
        return " against ".join(with_digits(each, digits) + unit for each in self._means)

    def _of_values(self) -> str:
        return f"a {self._noun} of {self.both()}"

    @property
    def is_slight(self) -> bool:
        """Whether the means are within a tie."""
        return abs(self.ranking.lead_pct(self.name, self.other)) < TIE_PCT

    @property
    def may_be_noise(self) -> bool:
        pair = self.name, self.other
        return not (self.ranking.beats(*pair) or self.ranking.beats(*reversed(pair)))

    def brief(self) -> str:
        """As in "12% less throughput", or "a Jain's index of 0.98 against 0.61".

        It says "perhaps" of a difference whose interval leaves open which of the two is ahead.
        """
        _, low, high = self.ranking.ratio(self.name, self.other)
        if self.is_slight and not self.bounded:
            is_vague = low < 1 - VAGUE_PCT / 100 or high > 1 + VAGUE_PCT / 100
            return f"{'no clear difference in' if is_vague else 'about the same'} {self._noun}"
        if not self._is_ratio:
            _, low, high = self.ranking.difference(self.name, self.other)
            return self._of_values() + " (perhaps noise)" * (low <= 0 <= high)
        return "perhaps " * (low <= 1 <= high) + self._change()

    def in_full(self) -> str:
        """The difference with its 95% interval, and the two means unless they are normalised."""
        if not self._is_ratio:
            if self.is_slight:
                return self.brief()
            _, low, high = self.ranking.difference(self.name, self.other)
            ends = " to ".join(f"{'+' * (end > 0)}{with_digits(end, 2)}" for end in (low, high))
            interval = f" (95% interval of the difference {ends})" * (not math.isnan(low))
            return self._of_values() + interval
        notes = [] if self.column.endswith("_norm") else [self.both()]
        if not math.isnan((ratio := self.ranking.ratio(self.name, self.other)).low):
            notes.append(f"95% interval {_of_ratio(ratio)}")
        return self._change(*notes)


def told_apart(value: float, limit: float) -> str:
    """Formats a value with the digits that it takes to tell it from a limit."""
    enough = (n for n in range(3, MOST_DIGITS) if as_shown(value, n) != as_shown(limit, n))
    return with_digits(value, next(enough, 3))
