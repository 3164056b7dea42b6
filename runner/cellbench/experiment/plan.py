"""From an experiment to its runs. All that can be refused is refused here, before any of them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from cellbench.algorithms.choose import choose
from cellbench.algorithms.model import Algorithm
from cellbench.cache import digest
from cellbench.engines.execute import ENGINES
from cellbench.engines.run import Direction, Program, Run, Watch
from cellbench.errors import BadInput, at
from cellbench.experiment import path
from cellbench.experiment.keys import MAX_RUNS
from cellbench.experiment.read import Experiment, Settings
from cellbench.experiment.workloads import WORKLOAD_NOTE, read_workload, with_program
from cellbench.traces.library import Lookup, find_traces
from cellbench.traces.model import Steps, Trace

# Results are compared only within one combination of these.
SETTING_KEYS = (
    *("engine", "rtt", "buffer", "loss", "duration", "against"),
    *("uplink", "offset", "reorder", "ce_threshold", "socket_buffers"),
)
MAX_SERIES_ROWS = 10_000_000


@dataclass(frozen=True)
class Planned:
    run: Run
    watch: Watch
    labels: dict[str, Any]  # its columns in runs.csv
    is_cross_check: bool = False


@dataclass
class Plan:
    runs: list[Planned] = field(default_factory=list)
    traces: dict[str, Trace] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)  # for the user, each once and in order


@dataclass(frozen=True)
class Choice:
    """One value of a key."""

    written: str
    value: Any


def plan_experiment(experiment: Experiment) -> Plan:
    plan = Plan()
    for name, settings in experiment.cases.items():
        _Case(name, settings, experiment, plan).add_runs()
    for planned in plan.runs:
        if reason := ENGINES[planned.run.engine].refusal(planned.run):
            mend = "Set cross_check to off" if planned.is_cross_check else "Use the fast engine"
            raise BadInput(
                f"The {planned.run.engine} engine cannot run {planned.labels['trace']} as asked: "
                f"{reason}. {mend}."
            )
    return plan


def _draw(*about: object) -> int:
    return int(digest(repr(about))[:8], 16)


def _offset_ms(seed: int, repeat: int, down: Direction, up: Direction, duration_ms: int) -> int:
    """A deterministic run repeated is no new evidence, so later repeats start elsewhere."""
    periods_ms = path.periods_ms(down, up)
    if not repeat or not periods_ms or down.rate_bps is None:
        return 0
    has_room = min(periods_ms) >= 2 * duration_ms  # to start anywhere useful without looping
    choices = min(periods_ms) - duration_ms + 1 if has_room else max(periods_ms)
    return _draw(seed, repeat, down.rate_bps.checksum) % choices


class _Case:
    def __init__(self, name: str, settings: Settings, experiment: Experiment, plan: Plan) -> None:
        self.name, self.settings, self.experiment, self.plan = name, settings, experiment, plan
        self.watch = Watch(*(settings[key].value for key in ("interval", "pcap", "link_log")))
        found = [
            trace for text in settings["traces"].values for trace in self._find("traces", text)
        ]
        self.traces = list({(trace.name, trace.group): trace for trace in found}.values())
        self.axes = {key: self._choices(key) for key in SETTING_KEYS}
        self.programs: dict[str, Program] = {}  # by the label of a workload's algorithm
        self.algorithms = self._algorithms()

    def _value(self, key: str) -> Any:
        return self.settings[key].value if key in self.settings else None

    def _find(self, key: str, text: str) -> list[Trace]:
        units = (self._value("rate_unit"), self._value("time_unit"))
        with at(self.settings[key].place):
            traces = find_traces(
                text, Lookup(self.settings[key].folder, self._value("stand_ins"), *units)
            )
        for trace in traces:
            self.plan.traces[trace.name] = trace
            self.plan.notes |= dict.fromkeys(trace.notes)
        return traces

    def _choose(self, key: str, text: str) -> list[Algorithm]:
        if text in self.experiment.workloads:
            return self._workload(key, text)
        is_variant = text in self.experiment.variants
        with at(self.settings[key].place):
            folder = self.experiment.folder if is_variant else self.settings[key].folder
            return choose(text, self.experiment.variants, folder)

    def _workload(self, key: str, name: str) -> list[Algorithm]:
        if key != "algorithms":
            raise BadInput(
                f"{self.settings[key].place}: the workload {name} can only be the flow under "
                "test. Name it in `algorithms`, and an algorithm here."
            )
        program, algorithms = read_workload(name, self.experiment)
        self.programs |= {algorithm.label: program for algorithm in algorithms}
        self.plan.notes[WORKLOAD_NOTE] = None
        return algorithms

    def _algorithms(self) -> list[Algorithm]:
        by_label: dict[str, Algorithm] = {}
        for text in self.settings["algorithms"].values:
            for algorithm in self._choose("algorithms", text):
                if by_label.setdefault(algorithm.label, algorithm) != algorithm:
                    raise BadInput(
                        f"{self.settings['algorithms'].place}: two different algorithms are both "
                        f"called {algorithm.label}. Rename one."
                    )
        rivals = [choice.value for choice in self.axes["against"] if choice.value]
        marks = any(choice.value for choice in self.axes["ce_threshold"])
        for algorithm in (*by_label.values(), *rivals):
            if dict(algorithm.parameters).get("ecn_enable") and not marks:
                raise BadInput(
                    f"{algorithm.label}: ecn_enable would be ignored, since nothing marks packets. "
                    'Set ce_threshold too, such as "2ms".'
                )
        return list(by_label.values())

    def _choices(self, key: str) -> list[Choice]:
        if key not in self.settings:
            return [Choice("", None)]
        choices = []
        for written, value in zip(
            self.settings[key].written, self.settings[key].values, strict=True
        ):
            if key == "against" and value:
                choices += [Choice(rival.label, rival) for rival in self._choose(key, value)]
            elif key == "uplink" and value not in ("generated", "recorded"):
                choices += [Choice(trace.name, trace) for trace in self._find(key, value)]
            else:
                choices.append(Choice(str(written), value))
        return choices

    def add_runs(self) -> None:
        draws = list(product(self.settings["seed"].values, range(self._value("repeats"))))
        points = math.prod(map(len, self.axes.values()))
        count = points * len(self.traces) * len(self.algorithms) * len(draws)
        if len(self.plan.runs) + count > MAX_RUNS:
            raise BadInput(f"That is {count:,} runs, and the limit is {MAX_RUNS:,}. Sweep less.")
        sweep = [dict(zip(self.axes, point, strict=True)) for point in product(*self.axes.values())]
        for point, trace in product(sweep, self.traces):
            self.plan.runs += self._runs(point, trace, draws)

        if duration_ms := self._value("cross_check"):
            for engine in ENGINES:
                point = sweep[0] | {
                    "duration": Choice("", duration_ms),
                    "engine": Choice("", engine),
                }
                reruns = self._runs(point, self.traces[0], draws)
                self.plan.runs += [replace(each, is_cross_check=True) for each in reruns]

    def _uplink(self, trace: Trace, chosen: Trace | str | None) -> tuple[str, Steps | None]:
        if isinstance(chosen, Trace):
            return chosen.name, chosen.rate_bps
        if chosen == "generated" or (chosen is None and not trace.shapes_uplink):
            return "generated", None
        if trace.up.rate_bps is None:
            raise BadInput(
                f"{self.settings['uplink'].place}: {trace.name} has no recorded uplink. "
                'Name a trace for it, or use "generated".'
            )
        return "recorded", trace.up.rate_bps

    def _note_replacements(self, trace: Trace, value: dict[str, Any]) -> None:
        for key, own in (("rtt", "delay_ms"), ("loss", "loss_pct")):
            if value[key] is not None and (getattr(trace.down, own) or getattr(trace.up, own)):
                self.plan.notes[f"{trace.name}: `{key}` replaces the trace's own {key}."] = None

    def _runs(
        self, point: dict[str, Choice], trace: Trace, draws: list[tuple[int, int]]
    ) -> Iterator[Planned]:
        value = {key: choice.value for key, choice in point.items()}
        self._note_replacements(trace, value)
        self._check_series_size(value["duration"])
        delays_ms, losses_pct = path.delays(trace, value["rtt"]), path.losses(trace, value["loss"])
        rtt_ms = delays_ms[0].mean + delays_ms[1].mean
        with at(self.settings["buffer"].place):
            buffer = path.buffer_of(value["buffer"], trace, rtt_ms)
        uplink, up_rate_bps = self._uplink(trace, value["uplink"])
        down, up = path.directions((trace.rate_bps, up_rate_bps), delays_ms, losses_pct, buffer)
        swept = {key: point[key].written for key in point if len(self.axes[key]) > 1}
        labels = {
            "case": self.name,
            "setting": " ".join(f"{key}={written}" for key, written in swept.items()),
            **{f"swept_{key}": written for key, written in swept.items()},
            "trace": trace.name,
            "group": trace.group,
            "recording": trace.recording or trace.name,
            "resolution": trace.resolution,
            "synthetic": trace.synthetic,
            "rtt_ms": rtt_ms,
            "buffer_bytes": buffer.size_bytes,
            "loss_pct": down.loss_pct.mean,
            "uplink": uplink,
        }
        periods_ms = path.periods_ms(down, up)
        for (seed, repeat), algorithm in product(draws, self.algorithms):
            offset_ms = value["offset"]
            if offset_ms is None:
                offset_ms = _offset_ms(seed, repeat, down, up, value["duration"])
            run = Run(
                engine=value["engine"],
                flows=(
                    algorithm,
                    *([value["against"].beside(algorithm)] if value["against"] else []),
                ),
                down=down,
                up=up,
                duration_ms=value["duration"],
                offset_ms=offset_ms,
                seed=_draw(seed, repeat) if repeat else seed,
                reorders=value["reorder"],
                ce_threshold_ms=value["ce_threshold"],
                autotunes=value["socket_buffers"] == "auto",
            )
            if program := self.programs.get(algorithm.label):
                run = with_program(run, program)
            looped = any(not 0 <= offset_ms <= period - run.duration_ms for period in periods_ms)
            yield Planned(run, self.watch, labels | {"repeat": repeat, "looped": looped})

    def _check_series_size(self, duration_ms: int) -> None:
        if self.watch.interval_ms and duration_ms > MAX_SERIES_ROWS * self.watch.interval_ms:
            raise BadInput(
                f"{self.settings['interval'].place}: that is over {MAX_SERIES_ROWS:,} samples "
                "of one flow. Give a longer interval."
            )
