"""Every study plans, at its full and its quick setting, and each claim finds its runs."""

import tomllib
from dataclasses import replace

import pytest
from building import GUEST

from cellbench.analysis.selections import plan_expectations
from cellbench.experiment.read import read_experiment
from cellbench.scheduling.cost import SECONDS_PER_COST, cost
from cellbench.scheduling.planning import checked_plan
from cellbench.support.paths import data_folder
from cellbench.traces import library
from cellbench.traces.model import STAND_IN_PREFIX

COUNTS = {"y": 8, "d": 7, "k": 8, "e": 3, "x": 1}
STUDIES = [f"{paper}{number + 1}" for paper, count in COUNTS.items() for number in range(count)]
PAPERS = data_folder("experiments") / "papers"


@pytest.fixture(autouse=True)
def without_downloads(monkeypatch):
    """Each recording is read from its stand-in, in the recording's own group."""

    def stand_in(*found):
        trace = library.stand_ins.stand_in(*found)
        return replace(trace, group=trace.group.removeprefix(STAND_IN_PREFIX))

    monkeypatch.setattr(library, "read_recording", stand_in)


def planned(study, is_quick):
    experiment = read_experiment(PAPERS / f"{study}.toml", {}, is_quick=is_quick)
    plan = checked_plan(experiment, GUEST)
    return plan, plan_expectations(experiment, plan)[0]


def tunes_a_module(study):
    """Planning such a study asks the guest for the module's parameters."""
    return bool(tomllib.loads((PAPERS / f"{study}.toml").read_text()).get("variant"))


@pytest.mark.parametrize(
    "study",
    [pytest.param(each, marks=[pytest.mark.guest] * tunes_a_module(each)) for each in STUDIES],
)
def test_a_study_plans_and_its_claims_are_in_the_docs(study):
    (full, claims), (quick, _) = planned(study, False), planned(study, True)
    assert 0 < len(quick.runs) < len(full.runs)
    assert claims and all(claim["claim"] and claim["checks"] for claim in claims)
    docs = (data_folder("experiments").parent / "docs" / "reproductions.md").read_text()
    assert [claim["claim"] for claim in claims if f"| {claim['claim']} |" not in docs] == []


@pytest.mark.guest
def test_the_quick_settings_are_estimated_well_within_an_hour():
    assert sorted(file.stem for file in PAPERS.iterdir()) == sorted(STUDIES)
    runs = [each.run for study in STUDIES for each in planned(study, True)[0].runs]
    assert sum(map(cost, runs)) * SECONDS_PER_COST < 1200
