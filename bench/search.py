"""The search against random sampling with the same budget. docs/searching.md has the method."""

import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

from cellbench.api.optimizing import Where, read_for
from cellbench.experiment.read import SEARCH
from cellbench.optimize.loop import best_first
from cellbench.optimize.network_scores import NetworkScores
from cellbench.optimize.networks import Network
from cellbench.optimize.search_task import read_search
from cellbench.optimize.searching import Seeds, try_networks
from cellbench.results.store import Store
from cellbench.scheduling.perform import set_up
from cellbench.support.messages import be_quiet
from measuring import GUEST, print_header, print_row

SEEDS = range(1, 6)
MAIN_ALGORITHMS = ("cubic", "bbr", "bbr2", "adaptive", "bbr2plus")
SETTING = {"budget": 120, "duration": "20s", "buffer": "1000p"}


def _best_pct(algorithm: str, sampler: str, seed: int) -> float:
    """The unused capacity on the best network, on fresh seeds, and before any shrinking."""
    keys = SETTING | {"algorithm": algorithm, "sampler": sampler, "seed": seed}
    experiment = read_for(SEARCH, None, keys)
    task, plan = read_search(experiment, GUEST)
    set_up(plan, GUEST)
    with TemporaryDirectory() as name:
        store = Store(Path(name, "trials"))
        with Where(None, None, None).runner(experiment, GUEST, store) as runner:
            scores = NetworkScores(task, runner, Path(name))
            best = best_first(try_networks(scores, lambda _: ""))[0]
            [score] = scores.of([Network.of(best.point)], Seeds.of(seed).fresh)
    return 100 * score.value


def _summary(scores_pct: list[float]) -> str:
    return f"{statistics.mean(scores_pct):.1f}% ({min(scores_pct):.1f} to {max(scores_pct):.1f})"


def main() -> None:
    be_quiet()
    print_header("Algorithm", "Search", "Random sampling", "Seeds on which the search leads")
    for algorithm in MAIN_ALGORITHMS:
        searched, drawn = (
            [_best_pct(algorithm, sampler, seed) for seed in SEEDS] for sampler in ("tpe", "random")
        )
        leads = sum(one > other for one, other in zip(searched, drawn, strict=True))
        print_row(algorithm, _summary(searched), _summary(drawn), f"{leads} of {len(SEEDS)}")


if __name__ == "__main__":
    main()
