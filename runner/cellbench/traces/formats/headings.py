"""What the name of a column says about its meaning and its unit."""

import re
from dataclasses import dataclass
from functools import cached_property

from cellbench.support.units import MS_PER, bps_per

_RATE_WORDS = "rate bitrate datarate throughput goodput tput thr bandwidth bw capacity"
_NOT_RATE_WORDS = "loss drop error retransmit retransmission sample sampling frame"
_TIME_WORDS = "time timestamp t ts date datetime elapsed epoch unix utc relative offset"


@dataclass(frozen=True)
class Heading:
    text: str

    @cached_property
    def _spaced(self) -> str:
        """The text with camelCase split into words, except at the B of kB or KiB."""
        return re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", self.text)

    @cached_property
    def words(self) -> list[str]:
        return re.findall(r"[^\W\d_]+|%", self._spaced.lower())

    def says(self, words: str) -> bool:
        return not set(self.words).isdisjoint(words.split())

    @property
    def has_number(self) -> bool:
        return bool(re.search(r"\d", self.text))

    @property
    def is_scaled(self) -> bool:
        """Whether the name scales its unit, as in "rate (100 kbit/s)" or "time x1000"."""
        return bool(re.search(r"(?<![\d.])(10+(?!\d)|1e\d)", self.text))

    @property
    def unit_bps(self) -> float | None:
        return None if self.is_scaled else bps_per(self._spaced)

    @property
    def unit_ms(self) -> float | None:
        units = {float(MS_PER[word]) for word in self.words if word in MS_PER}
        return units.pop() if len(units) == 1 and not (self.is_scaled or self.is_rate) else None

    @property
    def is_rate(self) -> bool:
        named = self.says(_RATE_WORDS) and not self.says(_NOT_RATE_WORDS)
        return named or bps_per(self._spaced) is not None

    @property
    def is_round_trip(self) -> bool:
        return self.says("rtt srtt round ping latency") and not self.is_one_way

    @property
    def is_one_way(self) -> bool:
        return self.says("owd one oneway") or (self.says("delay") and not self.says("rtt round"))

    @property
    def is_time(self) -> bool:
        if self.is_rate or self.is_round_trip or self.is_one_way or self.says("duration"):
            return False
        only_a_unit = len(self.words) == 1 and self.unit_ms is not None
        return self.says(f"{_TIME_WORDS} start begin end") or only_a_unit

    @property
    def is_other_time(self) -> bool:
        """Whether the column has a unit of time and an unknown name, as in "Zeit (s)"."""
        known = (
            self.is_round_trip or self.is_one_way or self.says("duration interval length jitter")
        )
        return self.unit_ms is not None and not known

    @property
    def is_uplink(self) -> bool:
        return self.says("up ul uplink upload upstream")

    @property
    def is_downlink(self) -> bool:
        return self.says("down dl downlink download downstream")

    @property
    def is_known(self) -> bool:
        return self.is_time or self.is_rate or self.says("duration bytes unit")
