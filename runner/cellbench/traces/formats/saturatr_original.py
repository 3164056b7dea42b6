"""The original saturatr's logs: client-T-ID holds the downlink, server-T-ID the uplink."""

import re
from array import array
from collections import defaultdict
from dataclasses import replace

import numpy as np

from cellbench.traces.checks import noted
from cellbench.traces.formats.lines import is_comment
from cellbench.traces.model import Trace
from cellbench.traces.reading import Reading
from cellbench.traces.saturation.assemble import assemble
from cellbench.traces.saturation.log import Log
from cellbench.traces.source import Source

PACKET_BYTES = 1428
_START = r"[ \t]*(?:INCOMING +DATA|OUTGOING +ACK) +RECEIVED"
_DATA = re.compile(
    r"\s*INCOMING\s+DATA\s+RECEIVED\s+senderid=(-?\d{1,10}),\s*seq=(\d{1,10}),"
    r"\s*send_time=([0-8]?\d{1,18}),\s*recv_time=([0-8]?\d{1,18}),\s*1delay=[-\d.,]+\s*",
    re.ASCII,
)
# What the program prints is in the file too, if it was caught with the log.
_OTHER = re.compile(r"\s*+(OUTGOING\s+ACK\s+RECEIVED[^I]*|MARTIAN!.*|ZERO.*|[\s\x00\x1a]*)")
_REORDERED_NS = 1_000_000  # two cores may stamp packets slightly out of order
_WALL_CLOCK = (
    "Its times are the wall clock's. If that was stepped forward, the step is here as an outage."
)


def matches(source: Source) -> bool:
    return bool(re.search(rf"(?m)^{_START}", source.head))


def read(source: Source, reading: Reading) -> Trace:
    sessions, notes = _sessions(source)
    session = _choose(source, sessions, reading)
    log = _log(source, sessions[session], notes)
    if source.file_name.startswith("server"):
        trace = assemble(source.name, None, log, "both")
    else:
        server = _server_log(source, session)
        trace = assemble(source.name, log, server, "both")
        trace = noted(
            trace,
            f"{server.source.name} is taken as its uplink."
            if server
            else f"No server-* log beside it holds session {session}, so it has no uplink.",
        )
    trace = replace(trace, format="saturatr-original", recording=f"saturatr/{session}")
    return noted(trace, _WALL_CLOCK)


def _sessions(source: Source) -> tuple[dict[int, "array[int]"], list[str]]:
    """For each session, rows of line, sequence, sending and arrival, one after the other."""
    sessions: dict[int, array[int]] = defaultdict(lambda: array("q"))
    notes, line, has_begun = [], 0, False
    for block in source.blocks():
        *texts, unfinished = block.split("\n")
        for text in [*texts, *[unfinished] * bool(unfinished)]:
            line += 1
            if match := _DATA.fullmatch(text):
                session, *row = map(int, match.groups())
                sessions[session].extend((line, *row))
                has_begun = True
            elif _OTHER.fullmatch(text) or is_comment(text):
                continue
            elif text is unfinished:
                notes.append(f"{source.name} was cut short, and is read up to line {line - 1}.")
            elif not has_begun and "=" not in text:
                notes.append(f"Line {line} of {source.name} is skipped as a title.")
            else:
                raise source.error(
                    f'"{text.strip()[:160]}" is not a line of a saturatr log. Fix or remove it.',
                    line,
                )
    return sessions, notes


def _choose(source: Source, sessions: dict[int, "array[int]"], reading: Reading) -> int:
    listed = ", ".join(f"{key} ({len(rows) // 4} packets)" for key, rows in sessions.items())
    if not sessions:
        raise source.error("it has no INCOMING DATA line, so nothing arrived. Give the other log.")
    if reading.session is None and len(sessions) == 1:
        return next(iter(sessions))
    for session in sessions:
        if str(session) == reading.session:
            return session
    raise source.error(
        f"its sessions are {listed}. Name one, like {source.name}@session={max(sessions)}."
    )


def _server_log(client: Source, session: int) -> Log | None:
    found = []
    for name in client.sibling_names():
        server = client.sibling(name)
        if name.startswith("server-") and matches(server):
            sessions, notes = _sessions(server)
            if session in sessions:
                found.append(_log(server, sessions[session], notes))
    if len(found) > 1:
        names = " and ".join(log.source.name for log in found)
        raise client.error(f"{names} both hold its session. Keep one of them beside it.")
    return found[0] if found else None


def _log(source: Source, rows: "array[int]", notes: list[str]) -> Log:
    lines, sequence, sent_ns, arrival_ns = np.frombuffer(rows, np.int64).reshape(-1, 4).T
    as_sent = np.argsort(sequence, kind="stable")
    for field, order in (("recv_time", np.arange(len(lines))), ("send_time", as_sent)):
        steps_ns = np.diff((arrival_ns if field == "recv_time" else sent_ns)[order])
        if (steps_ns < -_REORDERED_NS).any():
            at = int((steps_ns < -_REORDERED_NS).argmax())
            raise source.error(
                f"{field} goes back by {-steps_ns[at] / 1e6:.0f} ms: a clock was stepped, or the "
                "other end restarted. Split the log before this line, and convert each part.",
                int(lines[order[at + 1]]),
            )
    arrival_ms = np.maximum.accumulate(arrival_ns) / 1e6
    sizes_bytes = np.full(len(lines), PACKET_BYTES)
    start_ms, end_ms = arrival_ms[[0, -1]].tolist()
    return Log(
        source,
        start_ms,
        end_ms,
        arrival_ms,
        sent_ns / 1e6,
        sequence,
        sizes_bytes,
        notes=tuple(notes),
    )
