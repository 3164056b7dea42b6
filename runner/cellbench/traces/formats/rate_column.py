"""Which column of a table holds the rate, and in what unit."""

import numpy as np

from cellbench.support.units import bps_per
from cellbench.traces.formats.headings import Heading
from cellbench.traces.formats.table import Table
from cellbench.traces.reading import Reading
from cellbench.traces.series import Floats

# Nameless rates with a mean above this are as likely to be kbit/s as Mbit/s.
_DOUBTFUL_MEAN = 200
# A rate with one of these is a setting or a bound, and not what the link carried.
_NOMINAL_WORDS = (
    "max min peak avg average mean cumulative target offered requested limit cap nominal "
    "theoretical predicted estimated phy link negotiated pacing video audio encoding"
)
_RECEIVED_WORDS = "rx recv received downloaded dn dnld dwn measured actual achieved bytes speed"
_SENT_WORDS = "tx send sent sending"


def rate_column(table: Table, headings: list[Heading], reading: Reading) -> int:
    if reading.column:
        return table.column(reading.column)
    rates = [
        n for n, heading in enumerate(headings) if heading.is_rate or heading.is_bare_direction
    ]
    others = [n for n in rates if not headings[n].is_uplink]
    downlinks = [n for n in rates if headings[n].is_downlink]
    with_units = [n for n in others if headings[n].unit_bps and _is_measured(headings[n])]
    # A name like "dl_retx_rate" must not win over one that has a unit of rate.
    is_outdone = with_units and set(downlinks).isdisjoint(with_units)
    if len(downlinks) == 1 and _is_measured(headings[downlinks[0]]) and not is_outdone:
        return downlinks[0]
    candidates = others or rates
    if len(candidates) == 1:
        candidates += _rivals(headings, candidates[0])
        if len(candidates) == 1:
            return candidates[0]
    names = [f'"{headings[n].text}"' for n in candidates or range(table.width) if headings[n].text]
    raise table.source.error(
        f"it is not clear which column holds the rate: {' or '.join(names)}. "
        "Add @column=NAME to the file's name."
    )


def _is_measured(heading: Heading) -> bool:
    """Whether the name is clear enough to be preferred. A bare "bandwidth" may be in MHz."""
    could_be_spectrum = heading.says("bandwidth bw") and not heading.unit_bps
    return not (could_be_spectrum or heading.says(_NOMINAL_WORDS))


def _rivals(headings: list[Heading], column: int) -> list[int]:
    """The columns that may hold what was received, if the only rate is not that."""
    rate = headings[column]
    if not (rate.is_uplink or rate.says(f"{_SENT_WORDS} {_NOMINAL_WORDS}")):
        return []
    return [
        n
        for n, heading in enumerate(headings)
        if (heading.is_downlink or heading.says(_RECEIVED_WORDS))
        and not (n == column or heading.is_uplink or heading.is_time or heading.unit_ms)
        and not heading.says(f"{_SENT_WORDS} loss mhz mcs km kmh mph gps")
    ]


def read_rates(
    table: Table, column: int, unit_column: int | None, reading: Reading, notes: list[str]
) -> Floats:
    """The rates in bit/s. Adds what it assumed to `notes`."""
    heading = Heading(table.header[column] if table.header else "")
    rates = table.numbers(column)
    if heading.unit_bps:
        notes.append(f'Rates are read from "{heading.text}", in the unit that it names.')
        because = f'"{heading.text}" names another unit'
        notes += reading.unused(["rate-unit"], because, unit_bps=heading.unit_bps)
        return rates * heading.unit_bps
    if unit_column is not None:
        return rates * units_bps(table, unit_column, reading, notes)
    if unit_bps := reading.unit_bps:
        notes.append(f"Rates are taken in {reading.rate_unit}, as given.")
        return rates * unit_bps
    if rates.any() and table.header:
        raise table.error(_missing_unit(heading), 0)
    if rates.mean() > _DOUBTFUL_MEAN:
        raise table.error(
            f"the rates, {rates.mean():.4g} on average, are in a unit that the file does not "
            "name. Add @rate-unit=Mbit/s, kbit/s or another to its name, or give --rate-unit.",
            0,
        )
    notes.append("Rates are taken as Mbit/s; if they are not, add @rate-unit=kbit/s.")
    return rates * 1e6


def _missing_unit(heading: Heading) -> str:
    for prefix in ("", "k", "M", "G"):
        amount = f"{prefix.lower()}b"
        is_per_second = heading.says(f"{amount}ps") or (heading.says(amount) and heading.says("s"))
        if is_per_second and not (heading.is_scaled or heading.says("hz")):
            return (
                f'the unit of "{heading.text}" could be bits or bytes. Add '
                f"@rate-unit={prefix}bit/s or @rate-unit={prefix}B/s to the file's name."
            )
    return (
        f'"{heading.text[:40]}" names no unit of rate that is understood. Add @rate-unit=Mbit/s, '
        "kbit/s or another to the file's name, or give --rate-unit."
    )


def units_bps(table: Table, column: int, reading: Reading, notes: list[str]) -> Floats:
    """The bit/s of the unit that each row names."""
    sizes = [bps_per(cell, whole=True) for cell in table.cells(column)]
    if None in sizes:
        row = sizes.index(None)
        cell = table.rows[row][column]
        raise table.error(f'"{cell[:40]}" is not a unit of rate. Write it like Mbits/sec.', row)
    shared_bps = sizes[0] if len(set(sizes)) == 1 else None
    notes += reading.unused(["rate-unit"], "each row names its unit", unit_bps=shared_bps)
    return np.array(sizes, float)
