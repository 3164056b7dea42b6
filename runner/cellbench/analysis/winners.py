"""Which algorithm wins where."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cellbench.analysis.columns import (
    COMPARISON,
    amounts,
    column_of,
    in_order,
    swept_columns,
    under_test,
)
from cellbench.analysis.lower_bounds import COMPLETION_TIMES, DELAYS, without_lower_bounds
from cellbench.analysis.paired import evidence
from cellbench.analysis.ranking import TIE_PCT, Ranking
from cellbench.model.columns import SWEPT
from cellbench.support.errors import BadInput, SetupError

TIE = "(tie)"
# Columns that describe the path. Each is a feature of the tree, unless its key here is swept.
PATH = {"capacity_mbps": "", "rtt_ms": "rtt", "loss_pct": "loss", "buffer_bytes": "buffer"}


def winners(
    table: pd.DataFrame,
    column: str = "goodput_mbps",
    *,
    lowest: bool = False,
    tie_pct: float = TIE_PCT,
    by: Sequence[str] = ("trace",),
) -> pd.DataFrame:
    """A row for each trace and setting: the `winner` by its mean, and its `lead_pct` on the next.

    The lead is in percent of the runner-up's mean, and one under `tie_pct` is a "(tie)".
    A trace has no winner by delay or completion time if one of them is missing or a lower bound.
    """
    rows, table = [], without_lower_bounds(table)
    if column in DELAYS + COMPLETION_TIMES and column in table:
        # Leaving out only the runs that went badly would favour the algorithm that had them.
        is_known = table[column].notna() | (table["flow"] > 0) | (table["status"] != "ok")
        points = [table[name] for name in (*COMPARISON, "trace")]
        table = table[is_known.groupby(points).transform("all")]
    for each in evidence(table, column, by):
        if len(each.values) > 1:
            ranking = Ranking(each, lowest)
            lead_pct = ranking.lead_pct(*ranking.order[:2])
            winner = ranking.leader if lead_pct and lead_pct >= tie_pct else TIE
            rows.append(each.about | {"winner": winner, "lead_pct": lead_pct})
    return pd.DataFrame(rows, columns=None if rows else [*COMPARISON, *by, "winner", "lead_pct"])


@dataclass(frozen=True)
class _Feature:
    """One input of the decision tree.

    The tree sees only the ranks of the values, so that its rules name values that were run.
    """

    name: str
    ranks: "pd.Series[int]"
    levels: list[Any]  # in rising order; or a single name, which a row has or has not

    def rule(self, lowest: int, highest: int) -> str:
        if len(self.levels) == 1:
            return f"{self.name} {'=' if lowest else '≠'} {self.levels[0]}"
        low, high = (self.levels[rank] for rank in (lowest, highest))
        low, high = (f"{each:.10g}" if isinstance(each, float) else each for each in (low, high))
        if lowest == highest:
            return f"{self.name} = {low}"
        if lowest == 0:
            return f"{self.name} ≤ {high}"
        is_open = highest == len(self.levels) - 1
        return f"{self.name} ≥ {low}" if is_open else f"{low} ≤ {self.name} ≤ {high}"


def _features(points: pd.DataFrame, columns: Sequence[str]) -> Iterator[_Feature]:
    for column in columns:
        values, name = points[column].astype(object), column.removeprefix(SWEPT)
        values.loc[values.isna()] = "none"
        levels = in_order(values)
        if len(levels) > 1 and amounts(levels):
            yield _Feature(name, values.map({v: rank for rank, v in enumerate(levels)}), levels)
        elif len(levels) > 1:
            yield from (_Feature(name, (values == v).astype(int), [v]) for v in levels)


def _leaves(
    tree: Any, node: int, features: list[_Feature], spans: dict[int, tuple[int, int]]
) -> list[tuple[dict[int, tuple[int, int]], int]]:
    """Each leaf's span of ranks in each feature, and its class. Leaves that agree are joined."""
    if tree.children_left[node] < 0:
        return [(spans, int(tree.value[node].argmax()))]
    feature, cut = int(tree.feature[node]), math.floor(tree.threshold[node])
    low, high = spans.get(feature, (0, int(features[feature].ranks.max())))
    leaves = _leaves(tree, tree.children_left[node], features, spans | {feature: (low, cut)})
    leaves += _leaves(tree, tree.children_right[node], features, spans | {feature: (cut + 1, high)})
    return leaves if len({winner for _, winner in leaves}) > 1 else [(spans, leaves[0][1])]


def _points(runs: pd.DataFrame, won: pd.DataFrame) -> pd.DataFrame:
    """Joins each winner to the rate, RTT, loss and buffer of the path on which it won."""
    point = [*COMPARISON, "trace"]
    path = under_test(runs).groupby(point)[list(PATH)].mean()
    rounded = path["capacity_mbps"].map(lambda mbps: float(f"{mbps:.3g}"))
    return won.join(path.assign(capacity_mbps=rounded), on=point)


def decision_tree(
    runs: pd.DataFrame,
    column: str = "goodput_mbps",
    *,
    features: Sequence[str] | None = None,
    depth: int = 3,
    lowest: bool = False,
    tie_pct: float = TIE_PCT,
) -> pd.DataFrame:
    """Rules that tell `winners` apart: a row for each leaf of a tree fitted to them.

    Of the `points` (traces in settings) that a `rule` covers, its `winner` won `right`, by a
    median of `lead_pct`. Features are the swept keys, and the path's rate, RTT, loss and buffer.
    """
    try:
        from sklearn.tree import DecisionTreeClassifier
    except ImportError:
        raise SetupError(
            "A decision tree needs scikit-learn. Install it: pip install scikit-learn"
        ) from None

    points = _points(runs, winners(runs, column, lowest=lowest, tie_pct=tie_pct))
    if points.empty:
        raise BadInput("A decision tree needs two algorithms with results on the same trace.")
    if features is None:
        swept = [name for name in swept_columns(points) if points[name].nunique() > 1]
        features = ["case", *swept, *(n for n, key in PATH.items() if SWEPT + key not in swept)]
    used = list(_features(points, [column_of(points, name) for name in features]))
    ranks = np.column_stack(
        [each.ranks.to_numpy() for each in used] or [np.zeros(len(points), int)]
    )
    classes, names = pd.factorize(points["winner"])
    model = DecisionTreeClassifier(max_depth=depth, random_state=0).fit(ranks, classes)

    rows = []
    for spans, winner in _leaves(model.tree_, 0, used, {}):
        covered = np.ones(len(points), bool)
        for feature, (low, high) in spans.items():
            covered &= (low <= ranks[:, feature]) & (ranks[:, feature] <= high)
        leads_pct = points["lead_pct"][covered & (classes == winner)]
        rule = " and ".join(used[feature].rule(*span) for feature, span in spans.items())
        rows.append(
            (rule or "everywhere", names[winner], covered.sum(), len(leads_pct), leads_pct.median())
        )
    return pd.DataFrame(rows, columns=["rule", "winner", "points", "right", "lead_pct"])
