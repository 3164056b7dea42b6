"""The three kinds of file in a CellReplay recording. cellreplay_folder.py puts them together.

Only its name tells a heavy file from a Mahimahi trace, so these go by their names.
"""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cellbench.traces.formats import mahimahi
from cellbench.traces.formats.lines import is_comment
from cellbench.traces.light import (
    CORRECTION_STEP_BYTES,
    MAX_CORRECTION_MS,
    OPPORTUNITY_BYTES,
    LightService,
    Train,
    is_train,
)
from cellbench.traces.model import MAX_DELAY_MS, Channel, Steps, Trace
from cellbench.traces.reading import Reading
from cellbench.traces.series import merged
from cellbench.traces.source import MAX_WHOLE_BYTES, Source

HEAVY, LIGHT, CORRECTIONS = "{}-heavy-pdo", "{}-delay-light-pdo", "latency-offset-{}"
MAX_ROWS = 1_000_000
MAX_LIGHT_PERIOD_MS = 10_000_000  # the base delay is worked out for each millisecond
_ENDINGS = re.compile(r"(\.txt)?(\.gz|\.bz2|\.xz)?\Z")
_WHOLE_NUMBER = re.compile(r"[0-9]{1,9}")
_DECIMAL = re.compile(r"[+-]?([0-9]++\.?[0-9]*+|\.[0-9]++)([eE][+-]?[0-9]++)?")
_A_LIGHT_ROW = "A row is a train's time, its base delay, and its packets' offsets: 50 24 0 1 1 3."
_HEAVY_FORM = mahimahi.Form(
    "A CellReplay heavy file",
    OPPORTUNITY_BYTES * 8000,
    to_sort="add @sort to the trace's name.",
    if_fractions="Round the times down.",
)


def plain_name(file_name: str) -> str:
    """A file's name without the endings that an editor or a compressor adds."""
    return _ENDINGS.sub("", file_name.lower(), count=1)


def is_kind(kind: str, file_name: str) -> bool:
    """Whether the name is that of a HEAVY, LIGHT or CORRECTIONS file, of either direction."""
    return plain_name(file_name) in (kind.format("down"), kind.format("up"))


def matches(file_name: str) -> bool:
    """Whether it is named like one of a recording's files. A heavy one may have a prefix."""
    is_heavy = plain_name(file_name).endswith(HEAVY.format(""))
    return is_heavy or is_kind(LIGHT, file_name) or is_kind(CORRECTIONS, file_name)


def read_alone(source: Source, reading: Reading) -> Trace:
    """A heavy file as a plain capacity. The other files mean nothing alone."""
    if is_kind(LIGHT, source.file_name) or is_kind(CORRECTIONS, source.file_name):
        raise source.error(
            "this is a part of a CellReplay recording, and not a trace. Name its folder, which "
            "needs the light and the heavy file of both directions."
        )
    note = (
        f"By its name this is a heavy file of CellReplay, so each line is {OPPORTUNITY_BYTES} "
        "bytes and not Mahimahi's 1500. It gives the capacity alone: for the base delay and the "
        "light service, name the recording's folder."
    )
    rate_bps, notes = read_heavy(source, reading.sort)
    return Trace(source.name, Channel(rate_bps), format="cellreplay-heavy", notes=(note, *notes))


def read_heavy(source: Source, sort: bool) -> tuple[Steps, list[str]]:
    return mahimahi.read_rate(source, sort, _HEAVY_FORM)


def _rows(source: Source) -> Iterator[tuple[int, list[str]]]:
    """Yields the number and the fields of each line that holds any."""
    number = 1
    for block in source.blocks(MAX_WHOLE_BYTES):
        for line, text in enumerate(block.split("\n"), number):
            if text.strip(" \t\x1a\xa0") and not is_comment(text):
                yield line, text.partition("#")[0].split()
        number += block.count("\n")


def _light_row(source: Source, line: int, fields: list[str]) -> tuple[int, int, Train]:
    if odd := next((each for each in fields if not _WHOLE_NUMBER.fullmatch(each)), None):
        problem = f'"{odd[:40]}" is not a whole number of ms from 0 to 999999999.'
        raise source.error(f"{problem} {_A_LIGHT_ROW}", line)
    if len(fields) < 3:
        raise source.error(f"this row has no offsets. {_A_LIGHT_ROW}", line)
    train = np.array(fields[2:], np.int32)
    if not is_train(train):
        raise source.error(
            "the offsets must begin with 0 and never fall. From the third number on, give each "
            "packet's time after the train's first packet, in rising order.",
            line,
        )
    if (longest_ms := max(int(fields[1]), train[-1])) > MAX_DELAY_MS:
        problem = f"{longest_ms} ms is over the limit of {MAX_DELAY_MS} for a delay or an offset."
        raise source.error(f"{problem} Check that the unit is ms.", line)
    return int(fields[0]), int(fields[1]), train


def read_light(source: Source) -> tuple[Steps, LightService]:
    """The base delay of a burst that begins in each millisecond, and the trains."""
    times_ms: list[int] = []
    trains: list[Train] = []
    delays_ms, line = [], 1
    for line, fields in _rows(source):
        time_ms, delay_ms, train = _light_row(source, line, fields)
        if not times_ms and time_ms:
            problem = f"the first train is at {time_ms} ms, and must be at 0."
            raise source.error(f"{problem} Subtract {time_ms} from each row's time.", line)
        if times_ms and time_ms < times_ms[-1]:
            problem = f"time goes back from {times_ms[-1]} to {time_ms} ms."
            raise source.error(f"{problem} Sort the rows by their first number.", line)
        if time_ms > MAX_LIGHT_PERIOD_MS or len(trains) == MAX_ROWS:
            limits = f"{MAX_ROWS} rows and {MAX_LIGHT_PERIOD_MS // 1000} s"
            raise source.error(f"a light file is limited to {limits}. Give a part of it.", line)
        times_ms.append(time_ms)
        delays_ms.append(delay_ms)
        trains.append(train)
    if len(trains) < 3 or not times_ms[-1]:
        raise source.error(
            "the file ends here, and a light file needs three rows or more, the last of them "
            "after time 0. Check that it was copied whole.",
            line,
        )
    # The last row only ends the period, and of rows with one time only the last is ever in force.
    times = np.array(times_ms, np.int64)
    used = np.flatnonzero(np.diff(times))
    try:
        light = LightService(times[used + 1], tuple(trains[row] for row in used))
    except ValueError as error:
        raise source.error(f"{error}.") from None
    return _base_delays(times, np.array(delays_ms, np.float32)), light


def _base_delays(times_ms: NDArray[np.int64], delays_ms: NDArray[np.float32]) -> Steps:
    """The straight lines between the rows' delays, in CellReplay's 32-bit floats, rounded down."""
    gaps_ms = np.diff(times_ms)
    since_ms = np.arange(times_ms[-1]) - times_ms[:-1].repeat(gaps_ms)
    shares = since_ms.astype(np.float32) / gaps_ms.astype(np.float32).repeat(gaps_ms)
    each_ms = delays_ms[:-1].repeat(gaps_ms) + np.diff(delays_ms).repeat(gaps_ms) * shares
    return merged(Steps.of(np.arange(1, len(each_ms) + 1), np.floor(each_ms)))


def read_corrections(source: Source) -> tuple[float, ...]:
    """The corrections for packets of 100, 200, ... bytes, in ms."""
    corrections_ms: list[float] = []
    for line, fields in _rows(source):
        size = str(CORRECTION_STEP_BYTES * (len(corrections_ms) + 1))
        if len(fields) != 2 or fields[0] != size or not _DECIMAL.fullmatch(fields[1]):
            raise source.error(
                f'"{" ".join(fields)[:40]}" is not the row for {size} bytes. Give a size and its '
                f'correction in ms, like "{size} -1.5", for 100, 200, 300 and so on.',
                line,
            )
        if abs(correction_ms := float(fields[1])) > MAX_CORRECTION_MS:
            problem = f"{fields[1][:40]} ms is beyond the limit of ±{MAX_CORRECTION_MS}."
            raise source.error(f"{problem} Check that the unit is ms.", line)
        corrections_ms.append(correction_ms)
    if not corrections_ms:
        raise source.error("it has no rows. If there are no corrections, remove the file.", 1)
    return tuple(corrections_ms)
