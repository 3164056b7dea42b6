"""What the user has said about how to read a file."""

from dataclasses import dataclass

from cellbench.support.errors import BadInput
from cellbench.support.units import MS_PER, bps_per, parse_ms


@dataclass(frozen=True)
class Reading:
    """Options for reading a file. The units apply only where the file names none."""

    rate_unit: str | None = None
    time_unit: str | None = None  # also the length of a row, in a file without times
    column: str | None = None  # which holds the rate
    sort: bool = False
    session: str | None = None  # of those in a log of the original saturatr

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
