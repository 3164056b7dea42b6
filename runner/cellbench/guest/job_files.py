"""Writes a Job into a guest's folder, in the form that init and the link module read."""

import os
import shutil
import socket
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple, fields
from pathlib import Path

import numpy as np

from cellbench.guest.abi import ARRIVAL, FLOW_PLAN, SERVER_ADDRESS
from cellbench.guest.job import Job, PathJob, ProgramIO
from cellbench.guest.series_files import packed
from cellbench.model.flow import Arrivals, Call, Datagrams, Flow, Transfers, Video
from cellbench.model.frames import draw_frames
from cellbench.model.run import Program
from cellbench.model.sysctl import RECEIVE_BUFFER, SEND_BUFFER, UNSENT_LIMIT, sender
from cellbench.support.machine import umask

NO_LIMIT = 2**32 - 1
USUAL_MTU_BYTES = 1500
_SETTINGS = (
    "duration_ms",
    "warm_up_ms",
    "sample_interval_ms",
    "ecn",
    "receive_buffer_bytes",
    "send_buffer_bytes",
    "requested_buffer_bytes",
    "initial_window",
)


def write_job(job: Job, root: Path, link_module: Path, modules: Mapping[str, Path]) -> None:
    """Writes the file `job`, which shells/job.c reads, and all the files that it refers to.

    `modules` has the module of each algorithm that needs one, by name.
    """
    shutil.copyfile(link_module, root / link_module.name)
    (root / "transfers").touch()
    _write_flow_plans(job.flows, root / "flows.plans")
    _write_frames(job, root)
    np.array([*job.checkpoints_ms, 0], "<u4").tofile(root / "flows.checkpoints")
    for index, columns in job.arrivals.items():
        records = np.rec.fromarrays(columns, ARRIVAL)
        (root / f"flow{index}.arrivals").write_bytes(records.tobytes() + bytes(ARRIVAL.itemsize))
    for module in modules.values():
        shutil.copyfile(module, root / module.name)
    for path in job.paths:
        _write_series(path, root)
    if job.udp_schedule:
        (root / "schedule").write_text("".join(f"{at} {size}\n" for at, size in job.udp_schedule))
    if job.program and job.program_io:
        _write_program(job.program, job.program_io, root)
    lines = (*_module_lines(job, link_module.stem, modules), *_other_lines(job))
    (root / "job").write_text("".join(f"{line}\n" for line in lines))


def _items(name: str, values: Mapping[str, object]) -> str:
    plain = {key: int(each) if isinstance(each, bool) else each for key, each in values.items()}
    return " ".join([name, *(f"{key}={value}" for key, value in plain.items())])


def _module_lines(job: Job, link_name: str, modules: Mapping[str, Path]) -> Iterator[str]:
    of_link: dict[str, object] = {}
    if job.program and job.program_io:
        fds = ",".join(map(str, astuple(job.program_io.streams)))
        of_link |= {"stream_fds": fds, "real_time": job.program.real_time}
    # With either, the send buffer can be far smaller than the receiver's window.
    if any(each.name in (SEND_BUFFER, RECEIVE_BUFFER) for each in job.sysctls):
        of_link["fits_send_buffer"] = True
    if job.step_fds:
        of_link["stepped"] = ",".join(f"{name}:{fd}" for name, fd in job.step_fds.items())
    yield _items(f"module {link_name}", of_link)
    for algorithm in job.algorithms:
        if algorithm.name in modules:
            yield _items(f"module {algorithm.name}", dict(algorithm.parameters))


def _other_lines(job: Job) -> Iterator[str]:
    for name in _SETTINGS:
        yield f"{name} {getattr(job, name):d}"
    if job.mtu_bytes:
        yield f"mtu_bytes {job.mtu_bytes}"
    yield from (_flow_line(job, flow) for flow in job.flows)
    yield from (f"{each.end}_sysctl {each.name} {each.value}" for each in job.sysctls)
    yield from map(_path_line, job.paths)
    for each in job.qdiscs:
        yield f"qdisc {each.side} {each.handle:x} {each.parent:x} {each.kind} {each.options.hex()}"
    if job.shells:
        yield f"shells {' '.join(job.shells.command)} -- /init hold"
        yield f"lead_in_ms {job.shells.lead_in_ms}"
        yield f"drain_ms {job.shells.drain_ms}"
    if job.program and job.program_io:
        yield f"program {job.algorithms[0].name}"
        yield f"has_server {bool(job.program.server):d}"
        yield f"has_terminal {job.program_io.has_terminal:d}"


def _flow_line(job: Job, flow: Flow) -> str:
    """The line that fills a struct flow of shells/flow.h. An item that is 0 is left out."""
    of_sender = {each.name: each.value for each in job.sysctls if each.end == sender(flow)}
    items: dict[str, object] = {
        "algorithm": flow.algorithm and flow.algorithm.name,
        "is_upward": flow.is_upward,
        "unsent_bytes": of_sender.get(UNSENT_LIMIT),
        "start_ms": flow.start_ms,
        "stop_ms": flow.stop_ms or job.duration_ms,
        "cap_bytes_per_s": flow.cap_bps and flow.cap_bps // 8,
    }
    match flow.load:
        case Transfers(size_bytes, count, pause_ms):
            items |= {"bytes": size_bytes, "transfers": count or NO_LIMIT, "pause_ms": pause_ms}
        case Arrivals(pool_size=pool_size):
            items |= {"has_arrivals": True, "pool_size": pool_size}
        case Video(ladder_bps, segment_ms, buffer_ms):
            ladder = ":".join(str(rate_bps * segment_ms // 8000) for rate_bps in ladder_bps)
            items |= {"ladder": ladder, "segment_ms": segment_ms, "most_buffered_ms": buffer_ms}
        case Call():
            items["is_call"] = True
        case Datagrams(rate_bps):
            items |= {"udp_bps": rate_bps, "is_smooth": job.sends_smoothly}
            items["schedule"] = job.udp_schedule and "/schedule"
        case None:
            pass
        case other:
            raise TypeError(f"the guest cannot send {other}")
    return _items("flow", {key: value for key, value in items.items() if value})


def _path_line(path: PathJob) -> str:
    """The line that kernel/link/build_path.c reads."""
    names = [each.name for each in fields(path) if each.name not in ("name", "stages")]
    parts = [_items(f"{path.name} {path.name}", {name: getattr(path, name) for name in names})]
    for stage in path.stages:
        parts.append(_items(stage.name, {"has_series": bool(stage.series), **stage.options}))
    return "|".join(parts)


def _write_series(path: PathJob, root: Path) -> None:
    for position, stage in enumerate(path.stages):
        own = {"series": stage.series()} if stage.series else {}
        for name, chunks in {**own, **stage.more_series()}.items():
            with (root / f"{path.name}.{position}.{name}").open("wb") as file:
                file.writelines(map(packed, chunks))


def _write_flow_plans(flows: tuple[Flow, ...], file: Path) -> None:
    plans = [(flow.is_upward, flow.stop_ms or NO_LIMIT, *flow.own_delays_ms) for flow in flows]
    file.write_bytes(len(flows).to_bytes(4, "little") + np.array(plans, FLOW_PLAN).tobytes())


def _write_frames(job: Job, root: Path) -> None:
    for index, flow in enumerate(job.flows):
        if isinstance(flow.load, Call):
            span_ms = flow.start_ms, flow.stop_ms or job.duration_ms
            frames = draw_frames(flow.load, job.seed, *span_ms, job.mtu_bytes or USUAL_MTU_BYTES)
            frames.tofile(root / f"call.{index}.frames")


def _write_texts(path: Path, texts: Iterable[object]) -> None:
    path.write_bytes(b"".join(os.fsencode(str(text)) + b"\0" for text in texts))


def _write_program(program: Program, io: ProgramIO, root: Path) -> None:
    """Writes the files that shells/user.c reads."""
    environment = {**io.environment, "MAHIMAHI_BASE": SERVER_ADDRESS, "PWD": str(program.folder)}
    ids = (0, 0) if program.as_root else (os.geteuid(), os.getegid(), *os.getgroups())
    (root / "user-root").symlink_to("/")
    _write_texts(root / "host.name", [socket.gethostname()])
    _write_texts(root / "user.ids", [umask(), *ids])
    _write_texts(root / "user.folder", [program.folder])
    _write_texts(root / "user.environment", map("=".join, environment.items()))
    _write_texts(root / "client.arguments", program.client)
    if program.server:
        _write_texts(root / "server.arguments", ["/bin/sh", "-c", program.server])
