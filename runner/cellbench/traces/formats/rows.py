"""Which rows of a table belong to the trace, where it holds several series, or events."""

from collections import Counter
from dataclasses import replace

import numpy as np

from cellbench.support.errors import BadInput
from cellbench.traces.formats.headings import DOWN_WORDS, UP_WORDS, Heading
from cellbench.traces.formats.table import Table
from cellbench.traces.reading import Reading
from cellbench.traces.series import Floats

ANY = "*"
_DIRECTION_WORDS = "direction dir reverse"
_FLAG_WORDS = "uplink downlink upload download ul dl tx rx"
_OPPOSITES = (
    (DOWN_WORDS, UP_WORDS),
    ("rx recv receive received receiver", "tx send sent sender transmit"),
    ("in inbound incoming ingress", "out outbound outgoing egress"),
    ("fwd forward", "rev reverse backward"),
    ("d", "u"),
)
_SERIES_WORDS = (
    "id flow stream socket connection port interface iface if ifname dev device modem sim phone ue "
    "imsi rnti user client host server src dst source link path subflow cell cellid pci carrier cc "
    "operator network run trial session trace uplink downlink"
)


def selected(table: Table, reading: Reading) -> Table:
    """The table with only the rows that every @where selects."""
    for name, value in reading.conditions:
        cells = table.cells(table.column(name))
        rows = [
            row
            for row, cell in enumerate(cells)
            if (cell if value == ANY else cell.casefold() == value.casefold())
        ]
        if not rows:
            raise table.source.error(f'no row has "{value}" as its {name}. {_listed(cells)}')
        note = f"@where={name}={value} selects {len(rows)} of {len(cells)} rows."
        table = replace(table.of_rows(rows), notes=(*table.notes, note))
    return table


def by_direction(table: Table, columns: list[int]) -> tuple[int, Table, Table] | None:
    """The column that gives each row's direction, the downlink's rows, and the uplink's.

    Returns None if no column gives two directions, and refuses one that may mean something else.
    """
    for column in columns:
        cells = [cell.casefold() for cell in table.cells(column)]
        heading = Heading(table.header[column])
        is_flag = heading.says("is") and heading.says(_FLAG_WORDS)
        is_named = heading.says(_DIRECTION_WORDS) or is_flag
        is_sparse = 2 * cells.count("") > len(cells)
        if not 1 < len(labels := set(cells)) <= 8 or (is_sparse and not is_named):
            continue
        sides = [
            [{label for label in labels if Heading(label).says(words)} for words in opposites]
            for opposites in _OPPOSITES
        ]
        down, up = sides[0]
        # The words "up" and "down" may be the state of the link.
        is_clear = is_named or not any(Heading(label).says("up down") for label in labels)
        if is_clear and len(down) == len(up) == 1 and len(down | up) == len(labels) == 2:
            down_rows, up_rows = ([n for n, c in enumerate(cells) if c in s] for s in (down, up))
            return column, table.of_rows(down_rows), table.of_rows(up_rows)
        is_short = all(len(Heading(label).words) <= 3 for label in labels)
        is_doubtful = len(labels) == 2 or any(map(any, sides))
        if (is_named and is_doubtful) or (is_short and any(map(all, sides))):
            raise _several(table, column, "rows of both directions")
    return None


def refuse_several_series(table: Table, columns: list[int], times_ms: Floats | None) -> None:
    """Refuses a table in which the rows of several flows, interfaces or cells take turns.

    A label that holds for a while and then changes, as a cell does at a handover, is no series.
    """
    count = len(table.rows)
    order = np.arange(count) if times_ms is None else np.argsort(times_ms, kind="stable")
    share_times = times_ms is not None and 4 * len(np.unique(times_ms)) <= 3 * count
    for column in columns:
        cells = [table.rows[row][column] for row in order]
        heading = Heading(table.header[column])
        is_named = heading.says(_SERIES_WORDS) and not heading.says("rsrp rsrq sinr snr rssi")
        is_named &= not (heading.is_rate or bool(heading.unit_ms))
        if is_named and times_ms is not None and _run_side_by_side(cells, times_ms[order]):
            raise _several(table, column, "the rows of several series")
        if not _take_turns(cells):
            continue
        period = len(set(cells))
        is_cycle = cells[period:] == cells[:-period]
        is_text = all(any(map(str.isalpha, cell)) for cell in set(cells))
        if is_named or is_cycle + is_text + share_times >= 2:
            raise _several(table, column, "the rows of several series")


def refuse_unlabelled_pairs(table: Table, rate_column: int, times_ms: Floats) -> None:
    """Refuses two rows for each time if one of them is nearly always over twice the other.

    A coarse clock repeats its times too, but then neither row is steadily the faster.
    """
    counts = np.unique(times_ms, return_counts=True)[1]
    if len(counts) < 3 or (counts != 2).any():
        return
    first, second = table.numbers(rate_column)[np.argsort(times_ms, kind="stable")].reshape(-1, 2).T
    if max((first > 2 * second).mean(), (second > 2 * first).mean()) >= 0.9:
        name = table.header[rate_column] if table.header else "NAME"
        raise table.error(
            "every time has a fast row and a slow one. They could be two directions, or samples "
            "to average. Add a column that names each row's direction, or average them by adding "
            f"@where={name}={ANY} to the name of a file with a header.",
            0,
        )


def _run_side_by_side(cells: list[str], times_ms: Floats) -> bool:
    """Whether some label has several times, and shares every one of them with another label."""
    pairs = {pair for pair in zip(cells, times_ms.tolist(), strict=True) if pair[0]}
    labels_at = Counter(time_ms for _, time_ms in pairs)
    alone = {label for label, time_ms in pairs if labels_at[time_ms] == 1}
    return any(n > 1 and label not in alone for label, n in Counter(c for c, _ in pairs).items())


def _take_turns(cells: list[str]) -> bool:
    """Whether the two commonest labels both come back, and one of them only briefly each time."""
    sizes = Counter(filter(None, cells)).most_common(2)
    if len(sizes) < 2 or 2 * len(set(cells)) > len(cells) + 1:
        return False
    runs = Counter(
        cell for cell, before in zip(cells, ["", *cells], strict=False) if cell != before
    )
    both_return = all(runs[label] > 1 for label, _ in sizes) and 20 * sizes[1][1] >= sizes[0][1]
    return both_return and any(
        size < runs[label] * (2 if runs[label] < 5 else 4) for label, size in sizes
    )


def _several(table: Table, column: int, what: str) -> BadInput:
    name, cells = table.header[column], table.cells(column)
    return table.source.error(
        f'by its column "{name}", it holds {what}. {_listed(cells)} Choose one by adding '
        f"@where={name}={next(filter(None, cells))[:40]} to the file's name, or read them all as "
        f"one series with @where={name}={ANY}."
    )


def _listed(cells: list[str]) -> str:
    labels = [f'"{cell[:40]}"' for cell in dict.fromkeys(cells) if cell]
    return f"The values are {', '.join(labels[:8])}{' and more' * (len(labels) > 8)}."


def samples(table: Table, rate_column: int, others: list[int], times_ms: Floats) -> list[int]:
    """The rows that are not events between the samples.

    A row with no rate in the place of a sample could be an outage, and is refused.
    """
    rated = [row for row, cell in enumerate(table.cells(rate_column)) if cell]
    if len(rated) in (0, len(table.rows)):
        return list(range(len(table.rows)))
    event_columns = [
        column
        for column in others
        if Heading(table.header[column]).says("event message type")
        or 2 * sum(bool(table.rows[row][column]) for row in rated) < len(rated)
    ]
    edges_ms = np.unique(times_ms[rated])
    usual_ms = np.median(np.diff(edges_ms)) if len(edges_ms) > 1 else 0
    edges_ms = np.r_[edges_ms[0] - usual_ms, edges_ms, edges_ms[-1] + usual_ms]
    for row, cells in enumerate(table.rows):
        if cells[rate_column]:
            continue
        after = int(np.searchsorted(edges_ms, times_ms[row], side="right"))
        is_between = 0 < after < len(edges_ms) and (
            edges_ms[after] - edges_ms[after - 1] <= 1.5 * usual_ms
        )
        if not (is_between and any(cells[column] for column in event_columns)):
            name = table.header[rate_column]
            raise table.error(
                f'column "{name}" is empty. If nothing was delivered, write 0. To leave out such '
                f"rows, add @where={name}={ANY} to the file's name.",
                row,
            )
    return rated
