"""What the user has said about how to read a file."""

from collections.abc import Collection
from dataclasses import dataclass

from cellbench.support.errors import BadInput
from cellbench.support.units import MS_PER, bps_per, parse_ms
from cellbench.traces.options import EXAMPLES, Option

# Each of these options takes one value, which is the field of that name.
_SINGLE = (
    "rate-unit",
    "time-unit",
    "column",
    "time-column",
    "session",
    "interface",
    "sender",
    "receiver",
)
READING_OPTIONS = (*_SINGLE, "where")


@dataclass(frozen=True)
class Reading:
    """Options for reading a file.

    One that is written on the file's own name is used or refused. One that is given for many
    files, as a flag is, may be meant for another, so a file that has no use for it only says so.
    """

    rate_unit: str | None = None
    time_unit: str | None = None  # also the length of a row, in a file without times
    column: str | None = None  # which holds the rate
    sort: bool = False
    session: str | None = None  # of those in a log of the original saturatr
    interface: str | None = None  # of those in a capture; several are joined by +
    sender: str | None = None  # the IP addresses of the packets to take from a capture
    receiver: str | None = None
    time_column: str | None = None
    where: tuple[str, ...] = ()  # each is NAME=VALUE, and selects rows
    own: frozenset[str] = frozenset()  # the options that are written on this file's name

    @classmethod
    def of(
        cls, options: list[Option], rate_unit: str | None, time_unit: str | None, are_own: bool
    ) -> "Reading":
        """The reading that the options give, with these units wherever they give none."""
        values = {"rate-unit": rate_unit, "time-unit": time_unit}
        for key in _SINGLE:
            first, *others = {each.value: 0 for each in options if each.key == key} or [None]
            if others:
                raise BadInput(f"@{key} is given as {first} and as {others[0]}. Give it once.")
            values[key] = first or values.get(key)
        return cls(
            sort=Option("sort") in options,
            where=tuple(each.value for each in options if each.key == "where"),
            own=frozenset(each.key for each in options if are_own),
            **{key.replace("-", "_"): value for key, value in values.items()},
        )

    @property
    def unit_bps(self) -> float | None:
        if self.rate_unit is None:
            return None
        unit_bps = bps_per(self.rate_unit, whole=True) or bps_per(f"{self.rate_unit}/s", whole=True)
        if unit_bps is None:
            raise BadInput(
                f'"{self.rate_unit}" is not a unit of rate. '
                "Write it like Mbit/s, kbit/s, bit/s or kB/s."
            )
        return unit_bps

    @property
    def unit_ms(self) -> float | None:
        if self.time_unit is None:
            return None
        unit_ms = float(MS_PER.get(self.time_unit) or parse_ms(self.time_unit))
        if not unit_ms:
            raise BadInput(f'"{self.time_unit}" is not a unit of time. Write it like s or 100ms.')
        return unit_ms

    @property
    def conditions(self) -> list[tuple[str, str]]:
        """The name and the value of each @where."""
        parts = [condition.partition("=") for condition in self.where]
        if not all(all(each) for each in parts):
            raise BadInput(f"@where needs a name and a value. Write it like {EXAMPLES['where']}.")
        return [(name.strip(), value.strip()) for name, _, value in parts]

    def unused(
        self,
        keys: Collection[str],
        because: str,
        unit_bps: float | None = None,
        unit_ms: float | None = None,
    ) -> list[str]:
        """Refuses the options among `keys` that are the file's own, and returns notes on others.

        A unit that agrees with the file's `unit_bps` or `unit_ms` needs neither.
        """
        notes = []
        for key in keys:
            value = self.where[0] if key == "where" and self.where else self._value(key)
            agrees = (key == "rate-unit" and self.unit_bps == unit_bps) or (
                key == "time-unit" and self.unit_ms == unit_ms
            )
            if not value or agrees:
                continue
            if key in self.own:
                raise BadInput(f"@{key}={value} cannot be used, because {because}. Remove it.")
            notes.append(f"{unused_note(Option(key, value))}, because {because}.")
        return notes

    def _value(self, key: str) -> str | None:
        value: str | None = getattr(self, key.replace("-", "_"))
        return value


def unused_note(option: Option) -> str:
    """The start of the note by which a file says that it has no use for an option."""
    if not option.value:
        return f"{option} is not used"
    return f'The {option.key} that was given, "{option.value}", is not used'
