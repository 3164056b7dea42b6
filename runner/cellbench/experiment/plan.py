"""From an experiment to its runs. All that can be refused is refused here, before any of them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from cellbench.algorithms.catalog import notes_on
from cellbench.algorithms.choose import ParametersOf
from cellbench.algorithms.python_file import notes_on_scripts
from cellbench.declarations.point import Choice, Point
from cellbench.experiment.axes import Axes
from cellbench.experiment.conflicts import notes_on_conflicts, refuse_conflicts
from cellbench.experiment.flows import flow_tables, flows_of, with_distinct_modules
from cellbench.experiment.ignored import idle_sweeps, refuse_unmet_needs, refuse_unread_keys
from cellbench.experiment.keys import KEYS, MAX_RUNS
from cellbench.experiment.path import Path, path_of
from cellbench.experiment.path_notes import path_notes, trace_note
from cellbench.experiment.read import Experiment
from cellbench.experiment.stuck_window import STUCK_WINDOW_NOTE, window_may_stick
from cellbench.experiment.sysctls import check_sysctls, sysctls_of
from cellbench.experiment.variations import VARIATIONS
from cellbench.experiment.workloads import (
    SKIPPED_NOTE,
    WORKLOAD_NOTE,
    refuse_beside_program,
    with_program,
)
from cellbench.link.bottleneck import LINUX_QUEUES
from cellbench.model.algorithm import Algorithm
from cellbench.model.columns import SWEPT
from cellbench.model.flow import Flow, common_span_ms
from cellbench.model.identity import describe
from cellbench.model.run import LINUX_INITIAL_WINDOW, RecordingOptions, Run
from cellbench.support.digest import digest
from cellbench.support.errors import BadInput
from cellbench.support.round_robin import round_robin
from cellbench.traces.checks import notes_of
from cellbench.traces.identity import Recordings, notes_on_recordings
from cellbench.traces.model import Trace

Draw = tuple[int, int]  # a seed and a repeat


@dataclass(frozen=True)
class Planned:
    run: Run
    options: RecordingOptions
    labels: dict[str, Any]  # its columns in runs.csv
    is_cross_check: bool = False
    is_solo: bool = False  # it is there only for another run's harm
    solos: tuple[Run, ...] = ()  # for harm: the same run with the flows of one name only
    unchanged: Run | None = None  # for robustness: the run of which this is a variation
    offsets_ms: range = range(1)  # those from which the run's own was drawn

    @property
    def is_left_unchanged(self) -> bool:
        """Whether it stands in a variation, and is the experiment's own run all the same."""
        return self.run is self.unchanged


@dataclass(frozen=True)
class Comparison:
    """The runs of one group in one setting, from which `robustness` plans its own."""

    point: Point
    traces: list[Trace]
    draws: list[Draw]  # those that are varied
    swept: list[str]  # keys
    runs_at: Callable[[Point, Trace, list[Draw]], Iterator[Planned]]


@dataclass
class Plan:
    runs: list[Planned] = field(default_factory=list)
    traces: dict[str, Trace] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)  # for the user, each once and in order
    recordings: Recordings = field(default_factory=Recordings)
    most_runs: int = 0  # as counted against the limit, before they are planned
    lacks_cross_check: bool = False  # one was asked for, and Mahimahi is unavailable
    # For robustness. scheduling/variations.py fills the last two from the first.
    to_vary: list[Comparison] = field(default_factory=list)
    variations: list[dict[str, str]] = field(default_factory=list)  # of each comparison
    varied_runs: list[Planned] = field(default_factory=list)

    @property
    def all_runs(self) -> list[Planned]:
        return self.runs + self.varied_runs

    @property
    def algorithms(self) -> list[Algorithm]:
        """Those of its flows, each once."""
        flows = (flow for planned in self.runs for flow in planned.run.flows)
        return list(dict.fromkeys(flow.algorithm for flow in flows if flow.algorithm))

    def put_notes_first(self, notes: Iterable[str]) -> None:
        """Adds notes that must not be among those that the report cuts."""
        self.notes = dict.fromkeys(notes) | self.notes


def solos_of(runs: Sequence[Planned]) -> list[Planned]:
    """The solo runs that these need, each once."""
    solos = {
        describe(solo): Planned(solo, RecordingOptions(), planned.labels, is_solo=True)
        for planned in runs
        for solo in planned.solos
    }
    return list(solos.values())


def plan_experiment(experiment: Experiment, parameters_of: ParametersOf) -> Plan:
    """Lists the runs. `parameters_of` is asked only about a module that a variant tunes."""
    plan = Plan()
    for name, settings in experiment.cases.items():
        first = len(plan.runs)
        _Case(name, Axes(settings, experiment, parameters_of), plan).add_runs()
        runs = [each.run for each in plan.runs[first:]]
        plan.notes |= dict.fromkeys(check_sysctls(settings, runs, experiment.is_shell))
    plan.runs += solos_of(plan.runs)
    plan.put_notes_first([*notes_on(plan.algorithms), *notes_on_scripts(plan.algorithms)])
    return plan


def _draw(*about: object) -> int:
    return int(digest(repr(about))[:8], 16)


def _offsets_ms(point: Point, path: Path) -> range:
    """Where in the trace a run may start."""
    if point["offset"] is not None:
        return range(point["offset"], point["offset"] + 1)
    if not (periods_ms := path.periods_ms) or path.down.bottleneck.rate_bps is None:
        return range(1)
    has_room = min(periods_ms) >= 2 * point["duration"]  # to start anywhere without looping
    return range(min(periods_ms) - point["duration"] + 1 if has_room else max(periods_ms))


def _offset_ms(seed: int, repeat: int, path: Path, offsets_ms: range) -> int:
    """Where in the trace a repeat starts. Later ones start elsewhere, to be new evidence."""
    rate_bps = path.down.bottleneck.rate_bps
    if not repeat or rate_bps is None:
        return offsets_ms[0]
    return offsets_ms[_draw(seed, repeat, rate_bps.checksum) % len(offsets_ms)]


def _run(point: Point, path: Path, flows: Sequence[Flow]) -> Run:
    window, marks = point["initial_window"], point["ecn"] and point["queue"] in LINUX_QUEUES
    times_ms = point["warm_up"], point["duration"]
    tcp_flows = [each for each in flows if each.algorithm and each.is_upward == flows[0].is_upward]
    return Run(
        engine=point["engine"],
        flows=tuple(with_distinct_modules(flows)),
        down=path.down,
        up=path.up(flows),
        duration_ms=point["duration"],
        warm_up_ms=point["warm_up"],
        ecn=marks or bool(point["ce_threshold"]),
        paces_by_fq=point["pacing"] == "fq",
        initial_window=None if window == LINUX_INITIAL_WINDOW else window,
        socket_limits=path.socket_limits,
        sysctls=sysctls_of(point, flows[0]),
        competing_ms=common_span_ms(flows, *times_ms),
        tcp_competing_ms=common_span_ms(tcp_flows, *times_ms),
    )


def _solos(point: Point, path: Path, flows: Sequence[Flow], together: Run) -> list[Run]:
    if len(names := list(dict.fromkeys(flow.name for flow in flows))) < 2:
        return []
    solos = (_run(point, path, [flow for flow in flows if flow.name == name]) for name in names)
    return [
        replace(solo, competing_ms=together.competing_ms, sysctls=together.sysctls)
        for solo in solos
    ]


class _Case:
    def __init__(self, name: str, axes: Axes, plan: Plan) -> None:
        self.name, self.axes, self.plan = name, axes, plan
        self.options = RecordingOptions(*map(axes.value, ("interval", "pcap", "link_log")))
        self.traces = [plan.recordings.of(trace) for trace in axes.traces]
        self.noted: list[Trace] = []  # each with the notes on one of its paths
        plan.traces |= {trace.name: trace for trace in axes.all_traces}
        plan.notes |= dict.fromkeys(notes_on_recordings(self.traces))
        plan.notes |= dict.fromkeys(notes_of(axes.all_traces))
        plan.notes |= {WORKLOAD_NOTE: None} if axes.programs else {}
        if axes.skips_workloads:
            plan.notes[f"{name}, " * bool(name) + SKIPPED_NOTE] = None

    def add_runs(self) -> None:
        axes, seeds = self.axes, self.axes.settings["seed"].values
        self._refuse_too_many(len(seeds) * axes.value("repeats"))
        draws, sweep = list(product(seeds, range(axes.value("repeats")))), axes.points()
        refuse_unmet_needs(axes.settings, sweep, self.traces)
        first, first_draws = len(self.plan.runs), []
        for point in sweep:
            runs = [each for trace in self.traces for each in self._runs(point, trace, draws)]
            self.plan.runs += runs
            first_draws.append([each for each in runs if not each.labels["repeat"]])
        case = f"{self.name}, " * bool(self.name)
        self.plan.notes |= dict.fromkeys(case + note for note in notes_of(self.noted))
        if len(sweep) > 1:
            self._note_idle_sweeps(sweep, first_draws)
        if axes.value("harm") and not any(each.solos for each in self.plan.runs[first:]):
            raise sweep[0].refusal("harm", "there is no other flow to harm. Set `against`.")
        if duration_ms := axes.value("cross_check"):
            for engine in KEYS["engine"].choices:
                changes = {"duration": Choice("", duration_ms), "engine": Choice("", engine)}
                point = replace(sweep[0], choices={**sweep[0].choices, **changes})
                reruns = self._runs(point, self.traces[0], draws)
                self.plan.runs += [replace(each, is_cross_check=True, solos=()) for each in reruns]
        # A file's limit may stay where a flag turns robustness off.
        if axes.value("robustness_traces") and axes.settings["robustness"].is_default:
            reason = "this would be ignored. Remove it, or set robustness = true."
            raise sweep[0].refusal("robustness_traces", reason)
        refuse_unread_keys(axes.settings, axes.read)
        if axes.value("robustness"):
            self._add_comparisons(sweep, draws)

    def _varied_groups(self, draw_count: int) -> Iterator[tuple[list[Trace], int]]:
        """Yields the traces of each group that `robustness` varies, and how many of their repeats.

        Intervals are over recordings where there are several, so one repeat of each is enough.
        """
        groups: dict[str, dict[str, list[Trace]]] = defaultdict(lambda: defaultdict(list))
        for trace in self.traces:
            groups[trace.group][trace.recording].append(trace)
        for recordings in groups.values():
            traces = list(round_robin(recordings.values()))[: self.axes.value("robustness_traces")]
            yield traces, 1 if len({trace.recording for trace in traces}) > 1 else draw_count

    def _refuse_too_many(self, draw_count: int) -> None:
        axes = self.axes
        on_each = math.prod(map(len, axes.choices.values())) * len(axes.algorithms)
        count, fix = on_each * len(self.traces) * draw_count, "Sweep less"
        if axes.value("robustness"):
            varied = sum(len(traces) * draws for traces, draws in self._varied_groups(draw_count))
            count += on_each * varied * len(VARIATIONS)
            fix += ", or turn robustness off"
        self.plan.most_runs += count
        if self.plan.most_runs > MAX_RUNS:
            count = self.plan.most_runs
            raise BadInput(f"That is {count:,} runs, and the limit is {MAX_RUNS:,}. {fix}.")

    def _add_comparisons(self, sweep: Sequence[Point], draws: list[Draw]) -> None:
        swept = [key for key, choices in self.axes.choices.items() if len(choices) > 1]
        # It has a plan of its own, since the notes on a variation's path are not the experiment's.
        runs_at = _Case(self.name, self.axes, Plan())._runs
        groups = list(self._varied_groups(len(draws)))
        self.plan.to_vary += [
            Comparison(point, traces, draws[:count], swept, runs_at)
            for point in sweep
            for traces, count in groups
        ]

    def _note_idle_sweeps(self, sweep: Sequence[Point], runs: Sequence[list[Planned]]) -> None:
        described = [digest(*(describe(each.run) for each in of_point)) for of_point in runs]
        for key in idle_sweeps(sweep, described):
            place = self.axes.settings[key].place
            self.plan.notes[f"{place}: every value gives the same runs here."] = None

    def _add_notes(self, point: Point, trace: Trace, path: Path) -> None:
        self.noted.append(replace(trace, notes=tuple(path_notes(point, trace, path))))
        for stage in (*path.down.stages, *path.up_for_data.stages):
            self.plan.notes |= dict.fromkeys(stage.notes())

    def _labels(self, point: Point, trace: Trace, path: Path) -> dict[str, Any]:
        choices = self.axes.choices
        swept = {key: point.choices[key].written for key in choices if len(choices[key]) > 1}
        data = path.up_for_data if flow_tables(point)[0]["direction"] == "up" else path.down
        return {
            "case": self.name,
            "setting": " ".join(f"{key}={written}" for key, written in swept.items()),
            **{SWEPT + key: written for key, written in swept.items()},
            "trace": trace.name,
            "group": trace.group,
            "recording": trace.recording,
            "trace_varies": bool(path.periods_ms),
            "resolution": trace.resolution,
            "synthetic": trace.synthetic,
            "trace_note": trace_note(point, trace, path),
            "buffer_bytes": data.bottleneck.buffer.size_bytes,
            "uplink": path.uplink,
            "queue": point["queue"],
        }

    def _runs_of(self, point: Point, path: Path, tested: Algorithm | None) -> list[Run]:
        """The run itself, then its solo runs."""
        flows = flows_of(point, tested, path.own_rtts_ms)
        run = _run(point, path, flows)
        refuse_conflicts(point, run, self.options)
        self.plan.notes |= dict.fromkeys(notes_on_conflicts(point, run))
        if tested and (program := self.axes.programs.get(tested.label)):
            refuse_beside_program(run, tested.label, self.axes.value("harm"))
            run = with_program(run, program)
        return [run, *(_solos(point, path, flows, run) if self.axes.value("harm") else [])]

    def _runs(self, point: Point, trace: Trace, draws: list[Draw]) -> Iterator[Planned]:
        path = path_of(point, trace)
        self._add_notes(point, trace, path)
        labels, periods_ms = self._labels(point, trace, path), path.periods_ms
        families = [self._runs_of(point, path, tested) for tested in self.axes.algorithms]
        if any(window_may_stick(family[0]) for family in families):
            self.noted.append(replace(trace, notes=(STUCK_WINDOW_NOTE,)))
            labels["trace_note"] = f"{labels['trace_note']} {STUCK_WINDOW_NOTE}".strip()
        offsets_ms = _offsets_ms(point, path)
        for seed, repeat in draws:
            run_seed = _draw(seed, repeat) if repeat else seed
            offset_ms = _offset_ms(seed, repeat, path, offsets_ms)
            looped = any(not 0 <= offset_ms <= period - point["duration"] for period in periods_ms)
            for family in families:
                run, *solos = (replace(each, offset_ms=offset_ms, seed=run_seed) for each in family)
                own_labels = labels | {"repeat": repeat, "looped": looped}
                yield Planned(
                    run, self.options, own_labels, solos=tuple(solos), offsets_ms=offsets_ms
                )
