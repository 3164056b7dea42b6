"""Prints our means beside those from Google's kernel, in originals.csv. See docs/fidelity.md."""

import csv
import sys
from pathlib import Path
from typing import Annotated

import typer

import cellbench
from cellbench.support.units import parse_ms

REPEATS = 10
Row = dict[str, str]


def read_originals() -> list[Row]:
    with Path(__file__).with_name("originals.csv").open() as file:
        return list(csv.DictReader(file))


def allowed_errors(row: Row) -> dict[str, float]:
    """How far our mean may lie from each of the row's values."""
    goodput_share = 0.15 if row["against"] else 0.05
    base = {
        "goodput_mbps": goodput_share * float(row["goodput_mbps"]),
        "queue_delay_mean_ms": max(0.15 * float(row["queue_delay_mean_ms"]), 1),
    }
    return {name: error + 1.5 * float(row[f"{name}_sd"] or 0) for name, error in base.items()}


def measure(rows: list[Row], out: Path, as_originals: bool = True) -> list[dict[str, float]]:
    """Our mean of each metric, for each row."""
    cases, variants = {}, {}
    for number, row in enumerate(rows):
        algorithm = row["algorithm"]
        if row["loss_thresh"]:
            algorithm = f"{algorithm}_{row['loss_thresh']}"
            variants[algorithm] = {"base": row["algorithm"], "loss_thresh": int(row["loss_thresh"])}
        keys = ("traces", "rtt", "buffer", "loss", "duration", "against")
        cases[str(number)] = {"algorithms": algorithm, "offset": "0s"}
        cases[str(number)] |= {key: row[key] for key in keys if row[key]}
        if as_originals:
            # Their first data reached the link at one round trip; ours does at two, plus 3 ms.
            offset = f"-{parse_ms(row['rtt']) + 3}ms"
            cases[str(number)] |= {"offset": offset, "socket_buffers": "auto"}
    results = cellbench.run(out=out, variant=variants, case=cases, repeats=REPEATS, interval="off")
    if len(results.failures):
        sys.exit(f"Runs failed; see {out / 'runs.csv'}.")
    summary = results.summary.set_index("case")
    return [
        {name: float(summary[name][case]) for name in allowed_errors(row)}
        for case, row in zip(cases, rows, strict=True)
    ]


def misses(row: Row, ours: dict[str, float]) -> list[str]:
    errors = allowed_errors(row)
    return [name for name in errors if not abs(ours[name] - float(row[name])) <= errors[name]]


def main(
    only: Annotated[str, typer.Option(help="Only the rows whose line holds this text.")] = "",
    as_originals: Annotated[
        bool, typer.Option(help="Match the originals' sockets and start, or use our defaults.")
    ] = True,
    out: Path = Path("results/older-means"),
) -> None:
    rows = [row for row in read_originals() if only in ",".join(row.values())]
    measured = measure(rows, out, as_originals)
    print("| Trace | RTT, buffer, loss | Algorithm | Their Mbit/s | Ours | Their ms | Ours | |")
    print("|---|---|---|--:|--:|--:|--:|---|")
    for row, ours in zip(rows, measured, strict=True):
        steps = row["traces"].count(":")
        cells = [f"{steps} steps" if steps else row["traces"].removeprefix("mahimahi/")]
        cells.append(f"{row['rtt']}, {row['buffer']}, {row['loss']}")
        cells.append(" against ".join(filter(None, (row["algorithm"], row["against"]))))
        for name, error in allowed_errors(row).items():
            cells += [f"{row[name]} ± {error:.2f}", f"{ours[name]:.2f}"]
        cells.append(" ".join(f"MISS {name.split('_m')[0]}" for name in misses(row, ours)))
        print(f"| {' | '.join(cells)} |")
    missed = sum(bool(misses(*pair)) for pair in zip(rows, measured, strict=True))
    print(f"\n{len(rows) - missed} of {len(rows)} rows are within bounds.")
    raise typer.Exit(1 if missed else 0)


if __name__ == "__main__":
    typer.run(main)
