"""An engine refuses by name whatever it does not list."""

from dataclasses import dataclass, replace

import pytest
from building import only_run

from cellbench.engines import mahimahi_support
from cellbench.engines.execute import ENGINES
from cellbench.link.direction import Direction
from cellbench.link.policer import Policer
from cellbench.model.flow import Flow


@dataclass(frozen=True)
class Shaper(Policer):
    name = "shaper"


@dataclass(frozen=True)
class Call:
    rate_bps: int


def with_stage(run, stage, position):
    stages = list(run.down.stages)
    stages.insert(position, stage)
    return replace(run, down=Direction(tuple(stages)))


def test_a_new_stage_is_refused_until_it_is_listed(each_engine):
    run, engine = only_run(engine=each_engine), ENGINES[each_engine]
    assert engine.refusal(with_stage(run, Policer(1, 1), 2)) is None
    assert "stage shaper" in engine.refusal(with_stage(run, Shaper(1, 1), 2))


def test_mahimahi_refuses_a_new_load_and_a_stage_behind_its_link():
    run, refusal = only_run(engine="mahimahi"), ENGINES["mahimahi"].refusal
    assert refusal(replace(run, flows=(Flow(None, Call(1)),))) == "it does not support Call"
    assert "behind mm-link, as policer would" in refusal(with_stage(run, Policer(1, 1), 3))


@pytest.mark.parametrize(
    ("field", "keys"),
    [
        ("initial_window", {"initial_window": "20p"}),
        ("cap_bps", {"pacing_cap": "1Mbit/s"}),
        ("jitter_us", {"jitter": "5ms"}),
    ],
)
def test_mahimahi_refuses_a_field_that_it_does_not_list_once_that_is_set(monkeypatch, field, keys):
    plain, using = only_run(engine="mahimahi"), only_run(engine="mahimahi", **keys)
    without = {kind: names.replace(field, "") for kind, names in mahimahi_support.SUPPORTED.items()}
    monkeypatch.setattr(mahimahi_support, "SUPPORTED", without)
    assert ENGINES["mahimahi"].refusal(plain) is None
    assert ENGINES["mahimahi"].refusal(using) == f"it does not support {field}"
