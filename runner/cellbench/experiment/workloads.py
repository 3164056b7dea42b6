"""Workloads: a user's client and server, which stand among `algorithms` under a name."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from cellbench.algorithms.catalog import lookup
from cellbench.algorithms.choose import Variants, choose
from cellbench.experiment.keys import COMPUTE_LIMIT, KEYS
from cellbench.experiment.read import Experiment
from cellbench.link.direction import Buffer
from cellbench.model.algorithm import Algorithm
from cellbench.model.flow import Flow
from cellbench.model.run import AUTOTUNED_BYTES, Program, Run
from cellbench.support.errors import BadInput, at, suggest

WORKLOAD_KEYS = ("client", "server", "algorithm", COMPUTE_LIMIT.name)
WORKLOAD_NOTE = (
    "Workloads run anew each time, in virtual time: their computing takes none of it. "
    'Their runs have socket_buffers = "auto".'
)
GUESTS_OWN_FOLDERS = ("/dev", "/proc", "/sys")
# Never reached by ACKs and requests; it keeps an upload from filling the guest's memory.
GENERATED_UPLINK_BUFFER = Buffer(bytes=10_000_000)


def with_program(run: Run, program: Program) -> Run:
    """Its sockets are tuned as on any Linux: unlimited ones would swallow all that it writes."""
    up = run.up if run.up.rate_bps else replace(run.up, buffer=GENERATED_UPLINK_BUFFER)
    return replace(run, program=program, socket_bytes=run.socket_bytes or AUTOTUNED_BYTES, up=up)


def refuse_beside_program(run: Run, label: str, wants_harm: bool) -> None:
    """A program is one flow 0, which decides for itself what it sends and when."""
    ours, *others = run.flows
    is_plain = ours == Flow(ours.algorithm, own_rtt_ms=ours.own_rtt_ms)
    is_single = all(flow.label != label for flow in others)
    if not is_plain or not is_single or run.warm_up_ms or wants_harm or run.has_upward_flows:
        raise BadInput(
            f"The workload {label} is one flow that sends what it likes. It cannot have flows, "
            "size, video, start, stop, pacing_cap, direction, warm_up or harm. Remove those."
        )


def visible_folder(folder: Path) -> Path:
    folder = folder.resolve()
    if any(folder.is_relative_to(hidden) for hidden in GUESTS_OWN_FOLDERS):
        raise BadInput(
            f"A program cannot work in {folder}: the guest has its own "
            f"{', '.join(GUESTS_OWN_FOLDERS)}. Use another folder."
        )
    return folder


def _command(table: Mapping[str, object], key: str) -> str:
    text = table.get(key)
    if not isinstance(text, str) or not text.strip() or "\0" in text:
        raise BadInput(f"{key}: give one command for sh, in quotes: {key} = './my-{key} --fast'.")
    return text


def _algorithms(given: object, variants: Variants, folder: Path) -> list[Algorithm]:
    texts = given if isinstance(given, list) else [given]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise BadInput('give a name in quotes, or a list of them: ["cubic", "bbr"].')
    return [algorithm for text in texts for algorithm in choose(str(text), variants, folder)]


def read_workload(name: str, experiment: Experiment) -> tuple[Program, list[Algorithm]]:
    """The program, and each algorithm that its TCP is to use, labelled as the workload."""
    with at(f"workload.{name}"):
        return _workload(name, experiment.workloads[name], experiment.variants, experiment.folder)


def _workload(
    name: str, table: Mapping[str, object], variants: Variants, folder: Path
) -> tuple[Program, list[Algorithm]]:
    if lookup(name) or name in variants:
        raise BadInput(f"an algorithm has this name. Choose another, such as my_{name}.")
    if not re.fullmatch(r"[\w-]+", name):
        raise BadInput("this name will not do. Use letters, digits, _ and - only.")
    for key in table:
        if key in KEYS:
            raise BadInput(f"{key} is a key of the experiment. Move it above the first [table].")
        if key not in WORKLOAD_KEYS:
            raise BadInput(f"{key}: a workload has no such key. {suggest(key, WORKLOAD_KEYS)}")
    with at(COMPUTE_LIMIT.name):
        limit_ms = COMPUTE_LIMIT.parse(table.get(COMPUTE_LIMIT.name, COMPUTE_LIMIT.default))
    program = Program(
        client=("/bin/sh", "-c", _command(table, "client")),
        server=_command(table, "server") if "server" in table else None,
        folder=visible_folder(folder),
        compute_limit_ms=limit_ms,
    )
    with at("algorithm"):
        algorithms = _algorithms(table.get("algorithm", "cubic"), variants, folder)
    is_swept = len(algorithms) > 1
    return program, [
        replace(each, label=f"{name}({each.label})" if is_swept else name) for each in algorithms
    ]
