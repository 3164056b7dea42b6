"""Pure functions over the tables. docs/report.md defines what they compute."""

from cellbench.analysis.fairness import fairness, harm, jain, shares
from cellbench.analysis.intervals import Interval, mean_interval, ratio_interval
from cellbench.analysis.normalised import normalise, summarise
from cellbench.analysis.over_time import coarsen, shares_over_time, without_warm_up
from cellbench.analysis.paired import means, ratios
from cellbench.analysis.winners import decision_tree, winners

__all__ = [
    "Interval",
    "coarsen",
    "decision_tree",
    "fairness",
    "harm",
    "jain",
    "mean_interval",
    "means",
    "normalise",
    "ratio_interval",
    "ratios",
    "shares",
    "shares_over_time",
    "summarise",
    "winners",
    "without_warm_up",
]
