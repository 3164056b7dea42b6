"""States a finding as the expectations of an experiment."""

import math

from cellbench.analysis.objectives import metric_and_flow
from cellbench.optimize.scores import Score
from cellbench.optimize.search_task import UNUSED, SearchTask

Table = dict[str, object]
_BOUND_OF = {"<": "below", "<=": "at_most", ">": "above", ">=": "at_least"}


def _metric(column: str) -> Table:
    """An objective's column as an expectation names it, which for some is with a flow."""
    metric, flow = metric_and_flow(column)
    return {"column": metric, "flow": flow} if flow else {"column": metric}


def _bound(limit: float, is_upper: bool) -> Table:
    """The limit to four digits, rounded so that it is no stricter."""
    step = 10 ** (math.floor(math.log10(abs(limit) or 1)) - 3)
    rounded = float(f"{(math.ceil if is_upper else math.floor)(limit / step) * step:.4g}")
    return {"at_most" if is_upper else "at_least": rounded}


def _of_score(task: SearchTask, limit: float, has_several_flows: bool) -> Table:
    column, lowest = task.objective.column, task.objective.lowest
    if task.reference:
        ratio = 1 - limit if limit > 0 else 1 / (1 + limit)  # of what is to be smaller to the other
        over = {"over": {"algorithm": task.reference}}
        return _metric(column) | over | _bound(ratio if lowest else 1 / ratio, lowest)
    if column != UNUSED:
        return _metric(column) | _bound(limit, lowest)
    used: Table = {"column": "throughput_mbps", "over": {"column": "capacity_mbps"}}
    return ({"column": "utilisation"} if has_several_flows else used) | _bound(1 - limit, True)


def expectations_of(
    task: SearchTask, score: Score, share: float, claim: str, has_several_flows: bool
) -> dict[str, Table]:
    """Expects this share of the score, and that the objective's fixed conditions are met."""
    where: Table = {"where": {"algorithm": task.algorithm}}
    of_score = _of_score(task, score.limit(share), has_several_flows)
    tables = {"finding": {"claim": claim} | where | of_score}
    fixed = (each for each in task.objective.conditions if not each.factor)
    for number, each in enumerate(fixed, 1):
        bound = {_BOUND_OF[each.operator]: each.offset}
        tables[f"condition-{number}"] = where | _metric(each.column) | bound
    return tables
