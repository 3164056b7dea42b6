"""Seeded runs must measure exactly what is stored in runs.json.

Version 0.1.0 stored them. Its packet logs had a leftover value in `order` for packets that never
reached the bottleneck, which was hashed as the 0 that is logged now. Two of its results were
wrong. The case `pie` is stored anew. The series of `mahimahi-drophead` has no checksum, since
its `queue_bytes` dated drops too early.

After a change that is meant to move numbers, store them anew: python tests/released/test_runs.py
"""

import hashlib
import json
import math
import re
import subprocess
import tempfile
import tomllib
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cellbench
from cellbench.engines import execute

EXPERIMENT, STORED = (Path(__file__).with_name(name) for name in ("runs.toml", "runs.json"))
CASES = list(tomllib.loads(EXPERIMENT.read_text())["case"])
TABLES, FILES = ("series.parquet", "transfers.parquet"), ("server.pcap", "mm-link.log")
ADDED_COLUMNS = ["drops", "timeouts", "ssthresh"]  # of the series, since version 0.1.0


def checksum(data):
    return hashlib.sha256(data).hexdigest()[:16]


def without_drops(file):
    """A file's bytes, but for a link log's drops, which version 0.1.0 did not write."""
    data = file.read_bytes()
    return re.sub(rb"#\d+ d 1 \d+\n", b"", data) if file.suffix == ".log" else data


def library_folders():
    """The subfolders that the host's loader searches for libraries on this processor.

    Mahimahi's shells start in the guest with that loader, and each search takes virtual time.
    """
    usage = subprocess.check_output(["/lib64/ld-linux-x86-64.so.2", "--help"], text=True)
    return re.findall(r"(?m)^  (\S+) \(.*supported, searched\)$", usage)


def measure(case, out):
    """Returns the guest's build, and the case's metrics and checksums."""
    checksums, measure_run = {}, execute.measure

    def hash_and_measure(run, options, counters, root, run_folder):
        checksums.update({log.name: checksum(log.read_bytes()) for log in root.glob("*.packets")})
        return measure_run(run, options, counters, root, run_folder)

    with patch.object(execute, "measure", hash_and_measure):
        results = cellbench.run(EXPERIMENT, cases=[case], out=out, figures=False)
    assert results.failures["error"].tolist() == []
    [folder] = map(results.run_folder, results.runs["run"].unique())
    for file in folder.iterdir():
        if file.name in TABLES:
            table = pd.read_parquet(file).drop(columns=ADDED_COLUMNS, errors="ignore")
            checksums[file.name] = checksum(table.to_csv().encode())
        elif file.name in FILES:
            checksums[file.name] = checksum(without_drops(file))
    flows = json.loads((folder / "result.json").read_text())["flows"]
    flows = [{name: value for name, value in each.items() if value is not None} for each in flows]
    build = {name: results.index["kernel"][name] for name in ("version", "compiler")}
    return build, {"checksums": dict(sorted(checksums.items())), "flows": flows}


def assert_within_bounds(flows, stored_flows):
    """Compares the flows' totals, since how competing flows share a link can hang on one packet."""

    def totals(rows):
        mbps = [row["throughput_mbps"] for row in rows]
        delay_ms = np.average([row["queue_delay_mean_ms"] for row in rows], weights=mbps)
        return rows[0]["capacity_mbps"], math.fsum(mbps), delay_ms

    capacity_mbps, throughput_mbps, delay_ms = totals(stored_flows)
    assert totals(flows) == (
        capacity_mbps,
        approx(throughput_mbps, rel=0.15),
        approx(delay_ms, rel=0.3, abs=2),
    )


@pytest.mark.parametrize("case", CASES)
@pytest.mark.guest
def test_a_seeded_run_measures_what_is_stored(case, tmp_path):
    stored = json.loads(STORED.read_text())
    build, measured = measure(case, tmp_path)
    wanted = stored["cases"][case]
    stored_build = stored["build"]
    if case.startswith("mahimahi"):
        build["library_folders"] = library_folders()
        stored_build["library_folders"] = stored["library_folders"]
    if build != stored_build:
        warnings.warn(
            f"The stored runs are of {stored_build}, and this guest is {build}. "
            "So they are compared within bounds, and not byte for byte.",
            stacklevel=1,
        )
        assert_within_bounds(measured["flows"], wanted["flows"])
        return
    checksums = {name: measured["checksums"][name] for name in wanted["checksums"]}
    assert checksums == wanted["checksums"]
    for flow, wanted_flow in zip(measured["flows"], wanted["flows"], strict=True):
        assert {name: flow[name] for name in wanted_flow} == wanted_flow


@pytest.mark.parametrize("metric", ["capacity_mbps", "throughput_mbps", "queue_delay_mean_ms"])
def test_the_bounds_for_another_build_can_fail(metric):
    [flow] = json.loads(STORED.read_text())["cases"]["droptail"]["flows"]
    assert_within_bounds([flow | {"throughput_mbps": 1.1 * flow["throughput_mbps"]}], [flow])
    with pytest.raises(AssertionError):
        assert_within_bounds([flow | {metric: 1.4 * flow[metric]}], [flow])


if __name__ == "__main__":
    cases = {}
    for name in CASES:
        with tempfile.TemporaryDirectory() as out:
            guest_build, cases[name] = measure(name, out)
    runs = {"build": guest_build, "library_folders": library_folders(), "cases": cases}
    STORED.write_text(json.dumps(runs, indent=1) + "\n")
