"""What the name of a column says about its meaning and its unit."""

import re
from dataclasses import dataclass
from functools import cached_property

from cellbench.support.units import MS_PER, bps_per

DOWN_WORDS = "down dl downlink download downstream"
UP_WORDS = "up ul uplink upload upstream"
_RATE_WORDS = (
    "rate bitrate datarate throughput goodput tput thr bandwidth bw capacity bps kbps mbps gbps"
)
_NOT_RATE_WORDS = (
    "loss drop error retransmit retransmission sample sampling frame fps pps code coding bler "
    "heart refresh success pct percent %"
)
_SPECTRUM_WORDS = "hz khz mhz ghz prb prbs rb rbs"
_AMOUNT_WORDS = "bytes bits kbit mbit kb mb packets pkts ticks tti slots"
_FACTOR_WORDS = "ten tens tenths hundred hundreds hundredths thousand thousands million millions"
_CLOCK_WORDS = (
    "time timestamp stamp t ts date datetime clock when elapsed uptime epoch unix utc start begin "
    "end"
)
_TIME_WORDS = f"{_CLOCK_WORDS} relative offset"
# These say which clock a time is on, and so are no units.
_ORIGIN_WORDS = "rel abs absolute local gmt gps wall iso since from of in the day test run"
# A time with one of these is how long something took.
_SPAN_WORDS = (
    "fetch download upload dl ul transfer response load connect connection handshake lookup dns "
    "wait waiting queue queuing service processing cpu buffer stall rebuffer taken spent delta "
    "diff interval inter interarrival gap idle busy air rise setup completion remaining "
    "render decode encode"
)


@dataclass(frozen=True)
class Heading:
    text: str

    @cached_property
    def _spaced(self) -> str:
        """The text with camelCase split into words, except at the B of kB or KiB."""
        return re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", self.text)

    @cached_property
    def words(self) -> list[str]:
        # A ? or U+FFFD stands where a µ was lost, and must not leave a bare "s" behind.
        return re.findall(r"(?:[^\W\d_]|[?\ufffd])+|%", self._spaced.lower())

    def says(self, words: str) -> bool:
        return not set(self.words).isdisjoint(words.split())

    def says_only(self, words: str) -> bool:
        return bool(self.words) and set(self.words) <= set(words.split())

    @property
    def has_number(self) -> bool:
        return bool(re.search(r"\d", self.text))

    @property
    def bracketed(self) -> str:
        """What stands in brackets, which is usually a unit."""
        return " ".join(re.findall(r"[(\[]([^()\[\]]*)[)\]]", self.text))

    @property
    def is_scaled(self) -> bool:
        """Whether the name scales its unit, as in "rate (100 kbit/s)" or "time x1000"."""
        factor = r"(?<![\d.])(10+(?!\d)|1e-?\d|0?\.\d|1024)|(?<![A-Za-z])[x×*] ?\d"
        counted = r"[(\[]\d+ ?([kKMG]?[bB]|[mµun]?s)"
        return bool(re.search(f"{factor}|{counted}", self.text)) or self.says(_FACTOR_WORDS)

    @property
    def unit_bps(self) -> float | None:
        is_altered = self.is_scaled or Heading(self.bracketed).says("log ln db")
        return None if is_altered or self.says(_SPECTRUM_WORDS) else bps_per(self._spaced)

    @property
    def unit_ms(self) -> float | None:
        units = {float(MS_PER[word]) for word in self.words if word in MS_PER}
        # What stands before the unit in brackets may scale it, as in "(tenths of s)".
        words = Heading(self.bracketed).words if self.bracketed else []
        place = next((n for n, word in enumerate(words) if word in MS_PER), 0)
        is_clear = not (self.is_scaled or self.is_rate or _has_unknown(words[:place]))
        return units.pop() if len(units) == 1 and is_clear else None

    @property
    def has_unknown_time_unit(self) -> bool:
        """Whether a time's name goes on to give a unit that is not understood, like "t_ticks"."""
        if self.unit_ms is not None:
            return False
        named = [n for n, word in enumerate(self.words) if word in _TIME_WORDS.split()]
        after = self.words[named[0] :] if named else []
        has_units = any(word in MS_PER for word in self.words)
        return self.is_scaled or has_units or _has_unknown(after + Heading(self.bracketed).words)

    @property
    def is_clock_in_unknown_unit(self) -> bool:
        """Whether a title that may be prose is surely a heading like "time (ticks)"."""
        name = re.split(r"[(\[_]", self.text, maxsplit=1)[0]
        return name != self.text and Heading(name).is_plain_time and self.has_unknown_time_unit

    @property
    def has_rate_in_brackets(self) -> bool:
        """Whether the name has a unit like "(packets/s)", understood or not."""
        return bool(re.search(r"(/ ?(s|sec|min|h)|ps)$", self.bracketed, re.IGNORECASE))

    @property
    def is_rate(self) -> bool:
        if self.says(_SPECTRUM_WORDS):
            return False
        named = self.says(_RATE_WORDS) and not self.says(_NOT_RATE_WORDS)
        return named or bps_per(self._spaced) is not None

    @property
    def is_bare_direction(self) -> bool:
        """Whether the name is like "download" or "UL speed", which a column of rates may have."""
        has_direction = self.is_downlink or self.is_uplink
        return has_direction and self.says_only(f"{DOWN_WORDS} {UP_WORDS} speed")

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
        return self.says(_TIME_WORDS) or only_a_unit

    @property
    def is_plain_time(self) -> bool:
        """Whether the name is that of a clock and of nothing more, unlike "fetch_time"."""
        return self.is_time and self.says_only(f"{_CLOCK_WORDS} {_ORIGIN_WORDS} {' '.join(MS_PER)}")

    @property
    def is_time_taken(self) -> bool:
        """Whether the name is that of how long something took, like "fetch_time"."""
        is_a_moment = self.says("start begin end timestamp stamp ts date epoch unix")
        return self.says(_SPAN_WORDS) and not is_a_moment

    @property
    def is_other_time(self) -> bool:
        """Whether the column has a unit of time and an unknown name, as in "Zeit (s)"."""
        known = (
            self.is_round_trip or self.is_one_way or self.says("duration interval length jitter")
        )
        return self.unit_ms is not None and not known

    @property
    def is_start(self) -> bool:
        return self.says("start begin") and not self.says("since from")

    @property
    def is_uplink(self) -> bool:
        return self.says(UP_WORDS)

    @property
    def is_downlink(self) -> bool:
        return self.says(DOWN_WORDS)

    @property
    def is_known(self) -> bool:
        return self.is_time or self.is_rate or self.says(f"duration unit {_AMOUNT_WORDS}")


def _has_unknown(words: list[str]) -> bool:
    """Whether any word is neither a unit of time nor one that commonly stands beside one."""
    known = f"{_TIME_WORDS} {_ORIGIN_WORDS} one way round trip avg mean median"
    return not set(words) <= {*known.split(), *MS_PER}
