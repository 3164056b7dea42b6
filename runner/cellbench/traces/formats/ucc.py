"""The UCC 4G and 5G logs, made with G-NetTrack: about one row a second, rates in kbit/s."""

import re
from dataclasses import replace

import numpy as np

from cellbench.traces.formats.table import Table
from cellbench.traces.formats.times import read_stamps, refuse_going_back
from cellbench.traces.model import Channel, Trace
from cellbench.traces.reading import Reading
from cellbench.traces.series import from_lengths

# The logger skips up to 3 s as a matter of course. More than this, and it had stopped.
MAX_GAP_S = 10


def matches(table: Table) -> bool:
    named = [table.named(name) is not None for name in ("Timestamp", "DL_bitrate", "UL_bitrate")]
    return all(named) and any(table.named(name) is not None for name in ("RSRP", "CellID", "State"))


def read(table: Table, reading: Reading) -> Trace:
    time_column, rate_column = table.named("Timestamp"), table.named(reading.column or "DL_bitrate")
    if time_column is None or rate_column not in map(table.named, ("DL_bitrate", "UL_bitrate")):
        raise table.source.error("a UCC log has its rates in DL_bitrate and UL_bitrate only.")
    assert rate_column is not None
    logged = [row for row, cell in enumerate(table.cells(rate_column)) if cell not in ("-", "")]
    if not logged:
        raise table.error("no row from here on has a rate.", 0)
    table = replace(
        table, rows=[table.rows[row] for row in logged], lines=[table.lines[row] for row in logged]
    )
    stamps = [re.sub(r"_(\d\d)\.(\d\d)\.", r" \1:\2:", cell) for cell in table.cells(time_column)]
    times_ms = read_stamps(table, stamps)
    if not reading.sort:
        refuse_going_back(table, times_ms)
    seconds, inverse = np.unique(times_ms // 1000, return_inverse=True)
    if (gaps_s := np.diff(seconds, prepend=seconds[0])).max() > MAX_GAP_S:
        raise table.error(
            f"nothing was logged for {gaps_s.max():g} s before this row. Split the file here.",
            np.argmax(inverse == gaps_s.argmax()),
        )
    rates_bps = 1000 * np.bincount(inverse, table.numbers(rate_column)) / np.bincount(inverse)
    # Holding a rate through a skipped second would weigh it twice, and move the mean by up to 3%.
    length_ms = (seconds[-1] - seconds[0] + 1) * 1000 / len(seconds)
    note = (
        f"{table.header[rate_column]} is one flow's throughput in kbit/s, so a pause of that flow "
        "counts as an outage. Repeats of a second are "
        "averaged, and the logged seconds are spread evenly over the skipped ones. The ping "
        "columns are not used."
    )
    rate_bps = from_lengths(np.full(len(seconds), length_ms), rates_bps)
    return Trace(table.source.name, Channel(rate_bps), format="ucc", resolution="1s", notes=(note,))
