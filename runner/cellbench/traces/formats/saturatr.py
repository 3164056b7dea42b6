"""The logs of our own saturatr, as saturatr/log.h lays them out.

Beside NAME.client.log, which holds the downlink, NAME.server.log holds the uplink.
"""

import re
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from cellbench.traces.checks import noted
from cellbench.traces.formats.documents import refuse_other_version
from cellbench.traces.model import MAX_PERIOD_MS, Trace
from cellbench.traces.saturation.assemble import assemble
from cellbench.traces.saturation.log import MAX_PACKETS, Log
from cellbench.traces.series import Floats
from cellbench.traces.source import Source

MAGIC, VERSION = b"saturatr log ", 1
RECORD = np.dtype(
    [("kind", "<u2"), ("bytes", "<u2"), ("number", "<u4"), ("time_ns", "<i8"), ("value_ns", "<i8")]
)
Kind = IntEnum("Kind", "PACKET PAUSE LATE OVERFLOW MOVE INWARD OUTWARD STALL END")
_LARGEST_PACKET_BYTES = 1548
_SETTINGS = {
    "end": "client|server",
    "session": "[0-9a-f]{16}",
    "start_ns": "[0-9]{1,19}",
    "directions": "both|down|up|in-turn",
}


@dataclass(frozen=True)
class _Header:
    settings: dict[str, str]
    size_bytes: int


def matches(source: Source) -> bool:
    return source.head_bytes.startswith(MAGIC)


def settings_of(source: Source) -> dict[str, str]:
    return _header(source).settings


def read(source: Source) -> Trace:
    header = _header(source)
    settings, log = header.settings, _log(source, header)
    if settings["end"] == "server":
        trace = assemble(source.name, None, log, "up")
    elif server := _server_log(source, settings["session"]):
        trace = assemble(source.name, log, server, settings["directions"])
    else:
        missing = (
            "The server's log, which holds the uplink, is not beside it as NAME.server.log. "
            f"On the server it is {settings['session']}.server.log"
            + ("." if settings.get("protocol") == "original" else '; "record collect" brings it.')
        )
        if settings["directions"] == "up":
            raise source.error(missing)
        trace = noted(assemble(source.name, log, None, settings["directions"]), missing)
    labels = {key: settings.get(key, "") for key in ("group", "operator", "place")}
    return replace(
        trace,
        format="saturatr",
        recording=f"saturatr/{settings['session']}",
        group=labels["group"] or trace.group,
        operator=labels["operator"],
        place=labels["place"],
    )


def _header(source: Source) -> _Header:
    text, end, _ = source.head_bytes.partition(b"\n\n")
    first, *lines = text.decode(errors="replace").split("\n")
    if first.endswith("\r") or not end:
        raise source.error("its header is cut short or changed. Copy the log again, as binary.")
    refuse_other_version(source, first[len(MAGIC) :][:20], VERSION)
    settings = {"directions": "both"} | dict(line.partition(" ")[::2] for line in lines)
    for key, pattern in _SETTINGS.items():
        if not re.fullmatch(pattern, settings.get(key, "")):
            raise source.error(f"its header has no valid {key}. Copy the log again.")
    return _Header(settings, len(text) + len(end))


def _server_log(client: Source, session: str) -> Log | None:
    name = "server.log".join(client.file_name.rsplit("client.log", 1))
    if name == client.file_name or name not in client.sibling_names():
        return None
    server = client.sibling(name)
    header = _header(server) if matches(server) else None
    if not header or (header.settings["end"], header.settings["session"]) != ("server", session):
        raise client.error(f"{name} beside it is not the server's log of it. Move that file away.")
    return _log(server, header)


def _records(source: Source, header: _Header) -> tuple[np.ndarray, list[str]]:
    limit_bytes = MAX_PACKETS * RECORD.itemsize
    with source.open() as file:
        file.read(header.size_bytes)
        data = bytearray()
        while block := file.read(2**24):
            data += block
            if len(data) > limit_bytes:
                raise source.too_large(limit_bytes)
    records = np.frombuffer(data, RECORD, len(data) // RECORD.itemsize)
    # A crash of the machine can leave zeros where the last blocks were to go, from mid-record on.
    written = np.flatnonzero(records["kind"])
    if len(written) < len(records) and not (len(written) and written[-1] >= len(written)):
        is_closed = len(written) and records["kind"][written[-1]] == Kind.END
        records = records[: len(written) if is_closed else max(0, len(written) - 1)]
    if len(records) and records["kind"][-1] == Kind.END:
        ignored = int(records["number"][-1])
        return records, [f"{source.name}: {ignored} stray datagrams were ignored."] * bool(ignored)
    return records, [f"{source.name} was cut short, and is read up to its last whole record."]


def _refuse_damage(source: Source, header: _Header, records: np.ndarray) -> None:
    kinds, is_packet = records["kind"], records["kind"] == Kind.PACKET
    into_ms = (records["time_ns"] - float(header.settings["start_ns"])) / 1e6
    is_damaged = (kinds < Kind.PACKET) | (kinds > Kind.END)
    is_damaged |= (kinds != Kind.LATE) & (np.abs(into_ms) > MAX_PERIOD_MS)
    is_damaged |= (kinds == Kind.PAUSE) & (records["value_ns"] < 0)
    is_damaged |= is_packet & (records["bytes"] > _LARGEST_PACKET_BYTES)
    is_damaged[np.flatnonzero(is_packet)[1:]] |= np.diff(records["time_ns"][is_packet]) < 0
    if is_damaged.any():
        intact_bytes = header.size_bytes + int(is_damaged.argmax()) * RECORD.itemsize
        raise source.error(
            f"it is damaged after {intact_bytes} bytes. Copy it again, or keep the part before: "
            f"head -c {intact_bytes} {source.name} > part.log"
        )


def _log(source: Source, header: _Header) -> Log:
    records, notes = _records(source, header)
    _refuse_damage(source, header, records)
    of = {kind: records[records["kind"] == kind] for kind in Kind}
    packets = of[Kind.PACKET]
    inward_ms, outward_ms = (
        np.c_[of[kind]["time_ns"], of[kind]["value_ns"]] / 1e6
        for kind in (Kind.INWARD, Kind.OUTWARD)
    )
    start_ms = int(header.settings["start_ns"]) / 1e6
    own_times_ms = records["time_ns"][records["kind"] != Kind.LATE] / 1e6
    is_original = header.settings.get("protocol") == "original"
    return Log(
        source,
        start_ms,
        float(own_times_ms.max(initial=start_ms)),
        arrival_ms=packets["time_ns"] / 1e6,
        sent_ms=_departures_ms(packets, of[Kind.LATE]),
        sequence=packets["number"].astype(np.int64),
        size_bytes=packets["bytes"].astype(np.int64),
        paused_ms=None if is_original else _pauses_ms(records),
        overflows_ms=of[Kind.OVERFLOW]["time_ns"] / 1e6,
        moves_ms=of[Kind.MOVE]["time_ns"] / 1e6,
        stalls_ms=np.c_[of[Kind.STALL]["value_ns"], of[Kind.STALL]["time_ns"]] / 1e6,
        inward_ms=inward_ms,
        outward_ms=outward_ms,
        notes=tuple(notes),
    )


def _departures_ms(packets: np.ndarray, lates: np.ndarray) -> Floats:
    """Returns when each packet left the sender, in ms.

    A batch that the sending host held up after stamping it was not waiting in the link, so that
    time is added to its stamp.
    """
    sent_ns = packets["value_ns"]
    if len(lates):
        lates = np.sort(lates, order="time_ns")
        late = lates[np.searchsorted(lates["time_ns"], sent_ns).clip(max=len(lates) - 1)]
        held_ms = np.where(late["time_ns"] == sent_ns, late["value_ns"] / 1e6 - sent_ns / 1e6, 0)
        # Part of the batch may have left in time, and none took less than the quickest of all.
        transit_ms = packets["time_ns"] / 1e6 - sent_ns / 1e6
        spare_ms = transit_ms - transit_ms.min(initial=np.inf)
        return np.asarray(sent_ns / 1e6 + np.minimum(held_ms.clip(0), spare_ms))
    return np.asarray(sent_ns / 1e6)


def _pauses_ms(records: np.ndarray) -> Floats:
    """Returns how long the sender paused before each packet, in ms.

    A pause is logged just before the packet that reported it.
    """
    is_packet, is_pause = records["kind"] == Kind.PACKET, records["kind"] == Kind.PAUSE
    count = int(is_packet.sum())
    pauses_ms = records["value_ns"][is_pause] / 1e6
    return np.bincount(is_packet.cumsum()[is_pause], pauses_ms, count)[:count].astype(float)
