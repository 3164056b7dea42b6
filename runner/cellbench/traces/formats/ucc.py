"""G-NetTrack's logs, such as UCC's of 4G and 5G: about one row a second, rates in kbit/s."""

import numpy as np
from numpy.typing import NDArray

from cellbench.support.errors import BadInput
from cellbench.traces.formats.rows import refuse_several_series
from cellbench.traces.formats.table import Table
from cellbench.traces.formats.times import read_stamps, refuse_going_back
from cellbench.traces.model import MAX_DELAY_MS, Channel, MeanPath, Steps, Trace
from cellbench.traces.pings import NOT_USED, base_rtt_ms, loss_outside_outages_pct
from cellbench.traces.reading import Reading
from cellbench.traces.series import from_lengths
from cellbench.traces.source import Source

# The logger skips up to 3 s as a matter of course. More than this, and it had stopped.
MAX_GAP_S = 10
_COLUMNS = ("Timestamp", "DL_bitrate", "UL_bitrate")
_RADIO_COLUMNS = ("RSRP", "CellID", "State", "NetworkMode", "NetworkTech", "Level")


def named_columns(source: Source) -> int | None:
    """How many columns the app's own header names. Returns None for any other file.

    The app adds cells to a row for every neighbouring cell that it sees, with or without names.
    """
    for line in source.head.split("\n"):
        if set(_COLUMNS) <= {name.strip('" ') for name in line.split("\t")}:
            return line.rstrip().count("\t") + 1
    return None


def matches(table: Table) -> bool:
    named = [table.named(name) is not None for name in _COLUMNS]
    return all(named) and any(table.named(name) is not None for name in _RADIO_COLUMNS)


def read(table: Table, reading: Reading) -> Trace:
    time_column, rate_column = table.named("Timestamp"), table.named(reading.column or "DL_bitrate")
    if time_column is None or rate_column not in map(table.named, ("DL_bitrate", "UL_bitrate")):
        raise table.source.error(
            "a G-NetTrack log has its rates in DL_bitrate and UL_bitrate only."
        )
    assert rate_column is not None
    logged = [row for row, cell in enumerate(table.cells(rate_column)) if cell.strip("-")]
    if not logged:
        raise table.error("no row from here on has a rate.", 0)
    whole, table = table, table.of_rows(logged)
    times_ms = read_stamps(table, table.cells(time_column))
    # The logs of two phones, put together, would be averaged second by second.
    operators = {table.named("Operatorname"), table.named("Operator")}
    operators -= {table.column(name) for name, _ in reading.conditions}
    refuse_several_series(table, [column for column in operators if column is not None], times_ms)
    if not reading.sort:
        refuse_going_back(table, times_ms)
    seconds, inverse = np.unique(times_ms // 1000, return_inverse=True)
    if (gaps_s := np.diff(seconds, prepend=seconds[0])).max() > MAX_GAP_S:
        raise table.error(
            f"nothing was logged for {gaps_s.max():g} s before this row. Split the file here.",
            np.argmax(inverse == gaps_s.argmax()),
        )
    unit = reading.rate_unit if "rate-unit" in reading.own else "kbit/s"
    unit_bps = reading.unit_bps if reading.unit_bps and "rate-unit" in reading.own else 1000
    unused = reading.unused(["rate-unit"], "G-NetTrack counts kbit/s", unit_bps=unit_bps)
    rates_bps = unit_bps * np.bincount(inverse, table.numbers(rate_column)) / np.bincount(inverse)
    # Holding a rate through a skipped second would weigh it twice, and move the mean by up to 3%.
    length_ms = (seconds[-1] - seconds[0] + 1) * 1000 / len(seconds)
    note = (
        f"{table.header[rate_column]} is one flow's throughput in {unit}, so a pause of that flow "
        "counts as an outage. Repeats of a second are "
        f"averaged, and the logged seconds are spread evenly over the skipped ones. {NOT_USED}"
    )
    rate_bps = from_lengths(np.full(len(seconds), length_ms), rates_bps)
    # A row without a rate may still have pings. It takes the time of the last row with one.
    last_logged = np.maximum(np.searchsorted(logged, range(len(whole.rows)), "right") - 1, 0)
    return Trace(
        table.source.name,
        Channel(rate_bps),
        format="ucc",
        resolution="1s",
        pings=_pings(whole, rate_bps.ends_ms[inverse[last_logged]], rate_bps),
        notes=(note, *unused),
    )


def _pings(table: Table, times_ms: NDArray[np.int64], rate_bps: Steps) -> MeanPath | str:
    """The path that the pings show, or why they show none. A fault in them spoils no rate."""
    try:
        _, rtts_ms = _ping_column(table, "PINGMIN", MAX_DELAY_MS)
        rows, losses_pct = _ping_column(table, "PINGLOSS", 100)
    except BadInput as error:
        return str(error).removeprefix(table.source.name).lstrip(":, ").rstrip(".")
    # A series with no answer may have an RTT of 0.
    if not rtts_ms.any() or losses_pct.min() == 100:
        return "none of its pings was answered"
    loss_pct = loss_outside_outages_pct(times_ms[rows], losses_pct, rate_bps)
    return MeanPath(base_rtt_ms(rtts_ms[rtts_ms > 0]), loss_pct)


def _ping_column(table: Table, name: str, highest: int) -> tuple[list[int], NDArray[np.float64]]:
    """The rows that have a value in this column, and those values."""
    column = table.named(name)
    cells = [] if column is None else table.cells(column)
    rows = [row for row, cell in enumerate(cells) if cell.strip("-")]
    if column is None or not rows:
        raise BadInput(f"it has no value of {name}")
    values = table.of_rows(rows).numbers(column)
    if values.max() > highest:
        raise table.error(f"{name} is above {highest}. Fix the row.", rows[values.argmax()])
    return rows, values
