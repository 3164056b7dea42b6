"""Compares our algorithms with the original modules, run for run. See README.md in this folder."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

import cellbench
from cellbench.support.errors import Unavailable
from cellbench.traces.library import Lookup, find_traces

KERNEL_VERSION, GCC_VERSION = "6.12.122", "12.2"  # with which the originals ran
METRICS = ["goodput_mbps", "queue_delay_mean_ms", "packets_sent", "drops"]
Setting = dict[str, object]  # an experiment's keys


@dataclass(frozen=True)
class Verdict:
    faults: tuple[str, ...] = ()
    why_not_run: str = ""


def read_settings() -> dict[int, Setting]:
    table = pd.read_csv(Path(__file__).with_name("exact-settings.csv"), keep_default_na=False)
    settings = {}
    for cells in table.rename(columns={"algorithm": "algorithms"}).to_dict("records"):
        row, further = cells.pop("row"), cells.pop("keys")
        cells |= dict(pair.split("=") for pair in further.split(";") if pair)
        settings[row] = {str(k): True if v == "true" else v for k, v in cells.items() if v}
    return settings


def read_original_runs() -> pd.DataFrame:
    exact = dict.fromkeys(METRICS, float)  # older pandas' own parser can miss the last digit
    return pd.read_csv(Path(__file__).with_name("exact-runs.csv"), converters=exact)


def is_originals_build(kernel: Mapping[str, str]) -> bool:
    is_their_gcc = re.fullmatch(rf"gcc .* {re.escape(GCC_VERSION)}\.\d+", kernel["compiler"])
    return kernel["version"] == KERNEL_VERSION and bool(is_their_gcc)


def unequal_runs(ours: pd.DataFrame, theirs: pd.DataFrame) -> list[str]:
    """A line for each of the original's runs that ours does not equal to the last digit."""
    our_runs = {(run["seed"], run["offset_s"]): run for run in ours.to_dict("records")}
    faults = []
    for original in theirs.to_dict("records"):
        run = our_runs.get((original["seed"], original["offset_s"]))
        if run is None:
            faults.append(f"seed {original['seed']}: we have no run with its seed and offset")
        elif unequal := [name for name in METRICS if run[name] != original[name]]:
            values = (f"{name} is {run[name]}, not {original[name]}" for name in unequal)
            faults.append(f"seed {original['seed']}: {'; '.join(values)}")
    return faults


def means_out_of_bounds(ours: pd.DataFrame, theirs: pd.DataFrame, has_rival: bool) -> list[str]:
    """A line for each mean that misses its bound plus two standard errors of the difference."""
    bounds = {
        "goodput_mbps": (0.15 if has_rival else 0.05) * theirs["goodput_mbps"].mean(),
        "queue_delay_mean_ms": max(0.15 * theirs["queue_delay_mean_ms"].mean(), 1),
    }
    faults = []
    for name, bound in bounds.items():
        mean, wanted = ours[name].mean(skipna=False), theirs[name].mean()
        errors = (np.std(runs[name], ddof=1) / math.sqrt(len(runs)) for runs in (ours, theirs))
        allowed = bound + 2 * math.hypot(*errors)
        if not abs(mean - wanted) <= allowed:
            faults.append(f"the mean {name} is {mean:.2f}, not {wanted:.2f} ± {allowed:.2f}")
    return faults


def why_unavailable(setting: Setting) -> str:
    try:
        find_traces(str(setting["traces"]), Lookup())
    except Unavailable as error:
        return str(error)
    return ""


def run_settings(settings: Mapping[int, Setting], out: Path, jobs: int | None) -> cellbench.Results:
    cases = {str(row): setting for row, setting in settings.items()}
    return cellbench.run(
        out=out, jobs=jobs, figures=False, case=cases, seed=1, repeats=10, interval="off"
    )


def compare(
    settings: Mapping[int, Setting], out: Path, by_means: bool = False, jobs: int | None = None
) -> tuple[dict[int, Verdict], bool]:
    """Returns each setting's verdict, and whether that is of the means only."""
    verdicts = {row: Verdict(why_not_run=why_unavailable(each)) for row, each in settings.items()}
    available = {row: each for row, each in settings.items() if not verdicts[row].why_not_run}
    if not available:
        return verdicts, by_means
    results, originals = run_settings(available, out, jobs), read_original_runs()
    if not is_originals_build(kernel := results.index["kernel"]):
        print(
            f"The originals ran on Linux {KERNEL_VERSION} built by gcc {GCC_VERSION}, and this "
            f"guest is {kernel['version']} built by {kernel['compiler']}. That may move single "
            "runs, so only the means are compared."
        )
        by_means = True
    for row, setting in available.items():
        ours = results.runs[(results.runs["case"] == str(row)) & (results.runs["flow"] == 0)]
        theirs = originals[originals["row"] == row]
        if failed := (ours["status"] != "ok").sum():
            faults = [f"{failed} runs failed; see {out / 'runs.csv'}"]
        elif by_means:
            faults = means_out_of_bounds(ours, theirs, "against" in setting)
        else:
            faults = unequal_runs(ours, theirs)
        verdicts[row] = Verdict(tuple(faults))
    return verdicts, by_means


def main(
    rows: Annotated[
        list[int] | None, typer.Argument(help="Rows of exact-settings.csv. Default: all.")
    ] = None,
    means: Annotated[bool, typer.Option(help="Compare only means, as on another build.")] = False,
    out: Path = Path("results/fidelity"),
    jobs: int | None = None,
) -> None:
    """Exits with 1 if any setting differs from its original, or if none could be run."""
    settings = read_settings()
    if unknown := set(rows or ()) - set(settings):
        raise typer.BadParameter(f"there is no row {min(unknown)}. Give 1 to {len(settings)}.")
    chosen = {row: settings[row] for row in rows or settings}
    verdicts, by_means = compare(chosen, out, means, jobs)
    for row, verdict in verdicts.items():
        passed = "in bounds" if by_means else "equal"
        word = "NOT RUN" if verdict.why_not_run else "DIFFERS" if verdict.faults else passed
        print(f"{row:2} {word:9} {' '.join(f'{k}={v}' for k, v in chosen[row].items())}")
        for line in filter(None, (verdict.why_not_run, *verdict.faults)):
            print(f"     {line}")
    not_run = sum(bool(verdict.why_not_run) for verdict in verdicts.values())
    differing = sum(bool(verdict.faults) for verdict in verdicts.values())
    how = "have means within bounds" if by_means else "equal the originals in every run"
    print(
        f"\n{len(chosen) - not_run - differing} of {len(chosen)} settings {how}. "
        f"Differing: {differing}. Not run: {not_run}."
    )
    raise typer.Exit(1 if differing or not_run == len(chosen) else 0)


if __name__ == "__main__":
    typer.run(main)
