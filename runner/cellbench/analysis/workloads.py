"""What an answer must know of a user's program: its own numbers, and whether it fills the link."""

from dataclasses import dataclass, field

import pandas as pd

from cellbench.analysis.columns import COMPARISON, done_under_test
from cellbench.analysis.open_loop_load import narrowest_mbps
from cellbench.model.user_columns import user_columns

IDLE = "idle_pct"
LEAST_IDLE_PCT = 10  # a bulk transfer's handshakes take less
FULL_USE = 0.8  # a program that takes this share of the link fills it, pauses or not
_PACKET_KBIT = 12
_SLOTS_MS = 2  # the wait for the link's next millisecond, rounded up


@dataclass(frozen=True)
class Workload:
    """The programs of one comparison. It is empty if there are none."""

    # For each column that they wrote, and each algorithm with completed runs that lack it:
    # how many do, and of how many.
    lacking: dict[str, dict[str, tuple[int, int]]] = field(default_factory=dict)
    is_idle: bool = False

    @property
    def columns(self) -> list[str]:
        return list(self.lacking)

    def __bool__(self) -> bool:
        return bool(self.lacking) or self.is_idle


def written_columns(runs: pd.DataFrame) -> list[str]:
    """The columns of a workload's own numbers that any of these runs has, varying ones first."""
    counts = {column: runs[column].nunique() for column in user_columns(runs)}
    return sorted(filter(counts.get, counts), key=lambda column: counts[column] == 1)


def whole_or_empty(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    """Empties the column for each algorithm that lacks it in any completed run of a comparison.

    The runs that did not get to write a number are likely its worst, so the rest would flatter it.
    """
    lacks = runs[column].isna() & (runs["flow"] == 0) & (runs["status"] == "ok")
    has_gaps = lacks.groupby([runs[name] for name in (*COMPARISON, "tested")]).transform("any")
    return runs.assign(**{column: runs[column].mask(has_gaps)})


def _lacking(runs: pd.DataFrame) -> dict[str, dict[str, tuple[int, int]]]:
    if not (columns := written_columns(runs)):
        return {}
    done = done_under_test(runs)
    by_algorithm = done[columns].isna().groupby(done["algorithm"], sort=False)
    lacking, sizes = by_algorithm.sum(), by_algorithm.size().to_dict()
    return {
        column: {
            str(name): (count, sizes[name]) for name, count in lacking[column].items() if count
        }
        for column in columns
    }


def _leaves_link_idle(runs: pd.DataFrame) -> bool:
    """Whether a program of one comparison, and not its algorithm, leaves the link unused.

    Either it pauses, or under no algorithm does it send enough to cause a queue or a drop.
    """
    done = done_under_test(runs[runs["kind"] == "program"])
    has_queue = done["queue_delay_p95_ms"] > _SLOTS_MS + 2 * _PACKET_KBIT / done["capacity_mbps"]
    facts = done[[IDLE]].assign(
        use=done["throughput_mbps"] / narrowest_mbps(done),
        # Older folders did not measure pauses, so there only a full link shows a bulk flow.
        meets_limit=(has_queue | (done["drops"] > 0)) & done[IDLE].notna(),
    )
    means = facts.groupby(done["algorithm"]).mean()
    has_room = means["use"] < FULL_USE
    pauses = has_room & (means[IDLE] >= LEAST_IDLE_PCT)
    return bool(pauses.any() or (len(means) and (has_room & (means["meets_limit"] < 0.5)).all()))


def workload_of(runs: pd.DataFrame) -> Workload:
    """The programs among one comparison's rows of `runs`."""
    if not (runs["kind"] == "program").any():
        return Workload()
    return Workload(_lacking(runs), _leaves_link_idle(runs))
