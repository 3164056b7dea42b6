"""Runs random experiments to their reports. Each must give an answer, or be refused with a reason.

python fuzz/answers.py COUNT [FIRST_SEED]
"""

import io
import random
import re
import sys
import tempfile
import traceback
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path

from experiments import TRACES, Keys, random_experiment

import cellbench
from cellbench.analysis.before_after import BeforeAfter
from cellbench.analysis.regressions import Gate
from cellbench.report.console import show_results
from cellbench.support.messages import log

OBJECTIVES = [
    "max throughput_norm",
    "min queue_delay_p95_ms if throughput_norm >= 0.9 and retransmit_pct < 2",
    "max goodput_mbps if drops <= best + 10",
    "min completion_p95_s",
    "max jain if queue_delay_mean_ms < 2 * best",
]
MORE: list[Keys] = [
    {"robustness": True},
    {"repeats": 3},
    {"against": "cubic", "harm": True},
    {"initial_window": ["10p", "32p"]},
    {"traces": TRACES[2:7:2]},
]
OF_ARRIVALS: dict[str, list[object]] = {
    "arrivals": ["0.1/s", "5/s", "80/s", ["2/s", "40/s"]],
    "size": ["1KB", "30KB", "500KB"],
    "size_sigma": [0.5, 1.9],
    "connections": ["new", 2],
    "traces": [*TRACES, "12Mbit/s:3s 0Mbit/s:2s"],
    "objective": [
        "min completion_p95_s",
        "min completion_p99_s",
        "min completion_mean_s if completion_p50_s <= 1.1 * best",
        "min retransmit_pct if completion_p95_s < 1",
        "max completion_p50_doubled_s",
    ],
}


def experiment_of_arrivals(seed: int) -> Keys:
    draw = random.Random(seed)
    keys = {name: draw.choice(values) for name, values in OF_ARRIVALS.items()}
    keys["algorithms"] = draw.sample(["cubic", "bbr", "vegas"], draw.choice([1, 2, 2, 3]))
    return keys | {"duration": "5s"} | draw.choice(MORE)


def compared_experiment(seed: int) -> Keys:
    draw, keys = random.Random(seed), random_experiment(seed)
    assert isinstance(keys["flow"], dict)
    keys["flow"]["f0"].pop("algorithm", None)
    keys["algorithms"] = draw.sample(["cubic", "bbr", "bbr2", "vegas"], draw.choice([1, 2, 2, 3]))
    if draw.random() < 0.3:
        keys["objective"] = draw.choice(OBJECTIVES)
    return keys | draw.choice(MORE) | draw.choice(MORE)


def outcome(keys: Keys, out: Path) -> str:
    """Says what the first answer was. A failed run or a missing number is our fault."""
    results = cellbench.run(None, out=out, figures=False, **keys)  # type: ignore[arg-type]
    assert results.failures.empty and results.varied_failures.empty, "a run failed"
    with redirect_stdout(io.StringIO()) as console:
        show_results(results)
    text = console.getvalue() + (out / "answer.txt").read_text()
    assert not re.search(r"\b(nan|inf|None)\b", text), text
    assert Gate(BeforeAfter(results, results), 0).has_passed, "it is worse than itself"
    obstacle = results.answers[0].recommendation.obstacle
    return f"none: {obstacle.name}" if obstacle else "recommended"


def main(count: int, first_seed: int = 0) -> None:
    log.setLevel("ERROR")
    outcomes = Counter[str]()
    for seed in range(first_seed, first_seed + count):
        keys = compared_experiment(seed) if seed % 4 else experiment_of_arrivals(seed)
        try:
            with tempfile.TemporaryDirectory() as folder:
                outcomes[outcome(keys, Path(folder, "out"))] += 1
        except cellbench.BadInput:
            outcomes["refused"] += 1
        except Exception:
            print(f"{traceback.format_exc()}  with seed {seed}: {keys}", flush=True)
            outcomes["FAULT"] += 1
    for found, times in outcomes.most_common():
        print(times, found)
    sys.exit("FAULT" in outcomes)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
