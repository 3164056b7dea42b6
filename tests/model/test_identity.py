"""Two runs get one id only if they would measure the same."""

import shutil
from dataclasses import dataclass, replace

import numpy as np
import pytest
from building import only_run

from cellbench.link.direction import Direction
from cellbench.link.policer import Policer
from cellbench.model.flow import Flow
from cellbench.model.identity import describe
from cellbench.support.code_digest import python_digest
from cellbench.support.paths import PACKAGE
from cellbench.traces.model import Steps


@dataclass(frozen=True)
class LaterFlow(Flow):
    priority: int = 0


@dataclass(frozen=True)
class Schedule:
    rate_bps: Steps


@dataclass(frozen=True)
class LaterStage(Policer):
    schedule: Schedule | None = None


def test_a_new_field_of_a_flow_counts():
    run = only_run()
    one, other = (replace(run, flows=(LaterFlow(None, priority=each),)) for each in (1, 2))
    assert describe(one) != describe(other)


def test_a_trace_deep_inside_a_stage_counts_in_full():
    """numpy's repr leaves out the middle of a long array."""
    run = only_run()

    def described(middle_bps):
        values = np.ones(5000)
        values[2500] = middle_bps
        stage = LaterStage(1, 1, Schedule(Steps.of(np.arange(1, 5001), values)))
        return describe(replace(run, down=Direction((*run.down.stages, stage))))

    assert described(2) == described(2) != described(3)


def test_the_order_of_stages_counts():
    run = only_run()
    assert describe(replace(run, down=Direction(run.down.stages[::-1]))) != describe(run)


def test_names_that_are_only_for_people_do_not_count():
    run = only_run()
    renamed = replace(run.flows[0], name="mine", algorithm=replace(run.algorithms[0], label="x"))
    assert describe(replace(run, flows=(renamed,))) == describe(run)


class UndeclaredFlow(Flow):
    """Its own attributes would be no fields."""


@pytest.mark.parametrize("value", [np.ones(3), [1], {"a": 1}, {1}, object(), UndeclaredFlow(None)])
def test_a_type_that_cannot_be_described_in_full_raises(value):
    with pytest.raises(TypeError, match="a run cannot hold"):
        describe(replace(only_run(), flows=(Flow(None, value),)))


def test_the_build_id_covers_stages_and_metrics_and_not_comments_or_the_report(tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "cellbench")

    def changes_after(file, line):
        before = python_digest(["cellbench.engines.execute"], package)
        with (package / file).open("a") as source:
            source.write(line)
        return python_digest(["cellbench.engines.execute"], package) != before

    for file in ("link/policer.py", "measure/metrics.py", "traces/model.py"):
        assert changes_after(file, "LIMIT = 1\n"), file
    assert not changes_after("engines/job.py", "# A comment\n")
    # A run is described by its trace's content, so a change to a reader spoils no stored run.
    for file in ("report/page.py", "traces/formats/mahimahi.py", "traces/catalog.py"):
        assert not changes_after(file, "LIMIT = 1\n"), file
