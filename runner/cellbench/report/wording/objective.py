"""An objective in plain words."""

from cellbench.experiment.objective import Condition, Objective
from cellbench.report.wording.sentences import adjectives_of, noun_of, unit_of
from cellbench.report.words import listed

NO_OBJECTIVE = "No objective was given, and no default suits this workload."
_BOUNDS = {"<": "under", "<=": "at most", ">": "over", ">=": "at least"}


def full_noun(column: str) -> str:
    """A column's name, which says if it is normalised."""
    noun = noun_of(column).replace("queuing", "mean queuing" if "_mean_" in column else "queuing")
    return "normalised " * column.endswith("_norm") + noun.replace("mean wired mean", "mean wired")


def _best(column: str, lowest: bool) -> str:
    noun = full_noun(column).removeprefix("normalised ")
    return f"the {adjectives_of(column)[2 + lowest]} {noun}"


def condition_words(condition: Condition) -> str:
    """Completes "the algorithms ...", as in "within 5% of the most throughput"."""
    column, factor, offset = condition.column, condition.factor, condition.offset
    bound, unit = _BOUNDS[condition.operator], unit_of(column)
    if not factor:
        return f"whose {full_noun(column)} is {bound} {offset:.12g}{unit}"
    best = _best(column, condition.lowest)
    slack = (offset or 100 * (factor - 1)) * (1 if condition.lowest else -1)
    if slack > 0 and (offset or factor < 2):
        unit = f" percentage point{'s' * (slack != 1)}" if unit == "%" else unit
        return f"within {slack:.10g}{unit if offset else '%'} of {best}"
    if offset:
        return f"with {bound} {best} {'plus' if offset > 0 else 'minus'} {abs(offset):.12g}{unit}"
    return f"with {bound} {factor:.12g} times {best}"


def objective_sentence(objective: Objective) -> str:
    conditions = listed([condition_words(each) for each in objective.conditions], most=100)
    among = f", among the algorithms {conditions}" * bool(conditions)
    return f"The objective is {_best(objective.column, objective.lowest)}{among}."
