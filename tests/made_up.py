"""Results made of a few numbers, and a reader for the numbers in sentences."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd

import cellbench
from cellbench.analysis.variants import with_variant_columns
from cellbench.results.columns import MEASURED

STORED = cellbench.load(Path(__file__).parent / "fixtures/format-1")
USUAL = STORED.runs.iloc[0].to_dict() | {"group": "g", "queue_wait_at_end_ms": 0.0}
CHANGE = re.compile(
    r"([\d,.]+)% (more|less|sooner|later)[^(]*"
    r"\((?:one sample|95% interval (\S+) to ([^;)]+))"
)


def runs(mbps=10, ms=50, algorithm="cubic", unit="trace", swept=None, **columns):
    """One algorithm's runs. A list has a value for each recording, or for each seed of one."""
    columns = {"throughput_mbps": mbps, "queue_delay_mean_ms": ms} | columns
    count = max(len(each) if isinstance(each, list) else 1 for each in columns.values())
    setting = " ".join(f"{key}={value}" for key, value in (swept or {}).items())
    rows = []
    for index in range(count):
        own = {k: each[index] if isinstance(each, list) else each for k, each in columns.items()}
        trace = f"t{index * (unit == 'trace')}"
        about = {"trace": trace, "recording": trace, "seed": index * (unit == "seed")}
        about |= dict.fromkeys(("algorithm", "tested", "parameters"), algorithm)
        about |= {"run": f"{algorithm} {setting} {index}", "setting": setting}
        about |= {f"swept_{key}": value for key, value in (swept or {}).items()}
        about["status"] = "failed" if math.isnan(own["throughput_mbps"]) else "ok"
        unmeasured = dict.fromkeys(MEASURED, math.nan) if about["status"] == "failed" else {}
        rows.append(USUAL | about | own | unmeasured)
    return rows


def rows_of(mbps, ms, unit="trace", **columns):
    """Several algorithms' runs. A dict has a value, or a list of them, for each algorithm."""
    rows = []
    for name in mbps:
        own = {key: each[name] if isinstance(each, dict) else each for key, each in columns.items()}
        label = {"algorithm": own.pop("algorithm", name)}  # a rival flow's is another
        made = runs(mbps[name], ms[name], name, unit, goodput_mbps=mbps[name], **own)
        rows += [row | label for row in made]
    return rows


def transfers(seconds, finished=True, **more):
    """Runs of one transfer, which finished or was cut off after so many seconds."""
    times = {"completion_mean_s" if finished else "transfer_cut_off_s": seconds}
    counts = {"transfers_done": float(finished), "transfers_unfinished": float(not finished)}
    return runs(kind="transfer", completion_at_least_s=seconds, **times, **counts, **more)


def arrivals(algorithm, p95_s, doubling=1, unfinished=0, count=500, **more):
    """Runs of open-loop transfers, whose times grow by a factor if the unfinished are doubled.

    The median is a quarter of the p95, the mean is half of it, and the p99 is twice it.
    """
    has_p99 = np.where(np.array(count) >= 200, 1, math.nan)
    columns = {"transfers_done": np.subtract(count, unfinished), "transfers_unfinished": unfinished}
    for name, part in {"p50": 0.25, "mean": 0.5, "p95": 1, "p99": 2 * has_p99}.items():
        columns[f"completion_{name}_s"] = times_s = np.multiply(p95_s, part)
        columns[f"completion_{name}_doubled_s"] = times_s * np.array(doubling)
    columns["completion_at_least_s"] = columns["completion_mean_s"]
    columns = {name: np.array(each, float).tolist() for name, each in columns.items()}
    usual = {"kind": "arrivals", "endless": True, "offered_mbps": 0.1}
    return runs(algorithm=algorithm, **usual | columns | more)


def results_of(*parts, objective=None):
    table = pd.DataFrame([row for part in parts for row in part])
    results = STORED.with_runs(with_variant_columns(table))
    results.algorithms = list(table["algorithm"].unique())
    results.index["traces"] = {name: {"checksum": name, "citation": ""} for name in table["trace"]}
    results.index["objectives"] = {"": objective} if objective else {}
    return results


def agrees(text, pct):
    """Whether a percentage as it is written is this number, rounded."""
    if text == "over +10,000%":
        return pct > 10_000
    digits = text.replace("−", "-").replace(",", "").removesuffix("%")
    return abs(float(digits) - pct) <= (0.1 if "." in digits else 0.5)


def check_numbers(sentence, rows):
    """Holds each percentage of one sentence against its rows of a table, which are in order."""
    clear = [row for row in rows if row["verdict"] in ("higher", "lower")]
    said = CHANGE.findall(sentence.replace("over +10,000%", "+1e9%"))
    assert len(said) == len(clear), sentence
    for (size, word, low, high), row in zip(said, clear, strict=True):
        assert agrees("+-"[word in ("less", "sooner")] + size, row["change_pct"]), sentence
        assert row["is_one_sample"] == (not low), sentence
        for text, pct in ((low, row["low_pct"]), (high, row["high_pct"])) if low else ():
            assert agrees(text.replace("+1e9%", "over +10,000%"), pct), sentence
    unclear = [row for row in rows if row["verdict"] == "unclear"]
    said = re.findall(r"\(([−+]?[\d,.]+%); 95% interval (\S+) to ([^;)]+)", sentence)
    assert len(said) == len(unclear), sentence
    for texts, row in zip(said, unclear, strict=True):
        assert all(map(agrees, texts, (row["change_pct"], row["low_pct"], row["high_pct"])))
    assert sentence.count("under 1%") == sum(row["verdict"] == "tie" for row in rows)
