"""Nothing that was measured is dropped on its way into the tables."""

import json
import shutil
from pathlib import Path

import pytest

import cellbench
from cellbench.declarations.column import Column, Scope
from cellbench.link.policer import Policer
from cellbench.measure.metrics import METRICS
from cellbench.results.columns import RUN_COLUMNS


def test_a_stored_metric_that_is_not_declared_is_kept(here):
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1", here / "out")
    for file in folder.glob("runs/*/result.json"):
        record = json.loads(file.read_text())
        record["flows"][0]["later_ms"] = 7.5
        file.write_text(json.dumps(record))
    assert cellbench.load(folder).runs["later_ms"].tolist() == [7.5, 7.5]


def test_declaring_a_metric_is_all_that_it_takes(run, monkeypatch):
    column = Column("departed_bytes", Scope.FLOW, "Departed", "bytes", "")
    monkeypatch.setitem(METRICS, column, lambda seen: seen.departed_bytes)
    runs = run(algorithms="cubic", duration="1s").runs
    assert runs["departed_bytes"][0] == pytest.approx(runs["throughput_mbps"][0] * 1e6 / 8)


def test_a_run_fills_exactly_the_declared_columns(run):
    stages = {"policer": "1Mbit/s", "wired": "2Mbit/s", "harq": "10%", "handover": "50ms"}
    stages |= {"promotion": "100ms", "uplink_grant": "10ms", "gro": True}
    flows = {"web": {"arrivals": "300/s", "size": "100B"}, "talk": {"call": "100kbit/s"}}
    runs = run(algorithms="cubic", duration="2s", flow=flows, **stages).runs
    assert list(runs) == [column.name for column in RUN_COLUMNS]
    empty = {name for name in runs if runs[name].isna().all() and not name.startswith("video")}
    of_other_runs = {name for name in runs if "competing" in name or "alone" in name}
    assert empty == {"ce_threshold_ms", "cellreplay_idle_ms", "idle_pct"} | of_other_runs


@pytest.mark.parametrize("values", [{}, {"policer_drops": 1, "policer_bytes": 2}])
def test_a_stage_must_give_exactly_the_columns_that_it_declares(values):
    with pytest.raises(TypeError, match=r"policer declares \['policer_drops'\]"):
        Policer(1, 1).declared(values, Scope.FLOW)
