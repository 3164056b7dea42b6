"""Workloads: a user's client and server, which stand among `algorithms` under a name."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from cellbench.algorithms.catalog import is_reserved
from cellbench.algorithms.choose import ParametersOf, choose
from cellbench.algorithms.selectable import apart_from, selectable_beside
from cellbench.experiment.flows import with_distinct_modules
from cellbench.experiment.keys import COMPUTE_LIMIT, KEYS
from cellbench.experiment.read import Experiment
from cellbench.link.bottleneck import Buffer
from cellbench.model.algorithm import Algorithm
from cellbench.model.flow import Flow
from cellbench.model.run import Program, Run
from cellbench.model.socket_limits import AUTO
from cellbench.support.errors import BadInput, at, suggest

WORKLOAD_KEYS = ("client", "server", "algorithm", COMPUTE_LIMIT.name)
SKIPPED_NOTE = (
    "Warning: no workload is run, since no flow takes it. To run it beside these flows, add one "
    "with no keys: flow.program = {}"
)
WORKLOAD_NOTE = (
    "Workloads run anew each time, in virtual time: their computing takes none of it. "
    'Unless socket_buffers sets a limit, it is "auto" in their runs: tuned up to 2 GB.'
)
INCOMPLETE_NOTE = (
    "The result folder is not complete: it lacks the workloads' programs and the files that they "
    "read. To run it elsewhere, bring those, and set `folder` in its experiment.toml to theirs."
)
GUESTS_OWN_FOLDERS = ("/dev", "/proc", "/sys")
# Never reached by ACKs and requests; it keeps an upload from filling the guest's memory.
GENERATED_UPLINK_BUFFER = Buffer(bytes=10_000_000)


def with_program(run: Run, program: Program) -> Run:
    """The run with the program as its flow 0.

    Unlimited socket buffers become `auto`, since they would swallow all that it writes.
    """
    up = run.up
    if up.bottleneck.rate_bps is None:
        up = up.with_stage(replace(up.bottleneck, buffer=GENERATED_UPLINK_BUFFER))
    selectable = selectable_beside(run.algorithms[0])
    flows = (
        replace(flow, algorithm=flow.algorithm and apart_from(selectable, flow.algorithm))
        for flow in run.flows
    )
    return replace(
        run,
        flows=tuple(with_distinct_modules(flows)),
        program=replace(program, selectable=selectable),
        socket_limits=run.socket_limits or AUTO,
        up=up,
    )


def refuse_beside_program(run: Run, label: str, wants_harm: bool) -> None:
    """Refuses keys that shape flow 0, since a program decides for itself what it sends."""
    ours, *others = run.flows
    is_plain = ours == Flow(ours.algorithm, own_rtt_ms=ours.own_rtt_ms)
    is_single = all(flow.label != label for flow in others)
    if not is_plain or not is_single or run.warm_up_ms or wants_harm or run.has_upward_flows:
        raise BadInput(
            f"The workload {label} is one flow that sends what it likes. It cannot have flows, "
            "size, arrivals, video, start, stop, pacing_cap, direction, warm_up or harm. "
            "Remove those."
        )


def visible_folder(folder: Path) -> Path:
    folder = folder.resolve()
    if any(folder.is_relative_to(hidden) for hidden in GUESTS_OWN_FOLDERS):
        raise BadInput(
            f"A program cannot work in {folder}: the guest has its own "
            f"{', '.join(GUESTS_OWN_FOLDERS)}. Use another folder."
        )
    return folder


def _working_folder(experiment: Experiment) -> Path:
    folder = visible_folder(experiment.folder.path)
    if not folder.is_dir():
        raise BadInput(
            f"its commands run in {folder}, which is not there. Set the experiment's key `folder` "
            "to the folder that holds its programs and files."
        )
    return folder


def _command(table: Mapping[str, object], key: str) -> str:
    text = table.get(key)
    if not isinstance(text, str) or not text.strip() or "\0" in text:
        raise BadInput(f"{key}: give one command for sh, in quotes: {key} = './my-{key} --fast'.")
    return text


def _algorithms(
    given: object, experiment: Experiment, parameters_of: ParametersOf
) -> list[Algorithm]:
    texts = given if isinstance(given, list) else [given]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise BadInput('give a name in quotes, or a list of them: ["cubic", "bbr"].')
    variants, folder = experiment.variants, experiment.folder
    return [each for text in texts for each in choose(str(text), variants, folder, parameters_of)]


def read_workload(
    name: str, experiment: Experiment, parameters_of: ParametersOf
) -> tuple[Program, list[Algorithm]]:
    """The program, and each algorithm that its TCP is to use, labelled as the workload."""
    with at(f"workload.{name}"):
        return _workload(name, experiment, parameters_of)


def _workload(
    name: str, experiment: Experiment, parameters_of: ParametersOf
) -> tuple[Program, list[Algorithm]]:
    table = experiment.workloads[name]
    if is_reserved(name) or name in experiment.variants:
        raise BadInput(f"an algorithm has this name. Choose another, such as my_{name}.")
    if not re.fullmatch(r"[\w-]+", name):
        raise BadInput("this name is not valid. Use letters, digits, _ and - only.")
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
        folder=_working_folder(experiment),
        compute_limit_ms=limit_ms,
    )
    with at("algorithm"):
        algorithms = _algorithms(table.get("algorithm", "cubic"), experiment, parameters_of)
    is_swept = len(algorithms) > 1
    return program, [
        replace(each, label=f"{name}({each.label})" if is_swept else name) for each in algorithms
    ]
