"""All declared columns, in the order of the tables."""

from cellbench.declarations.column import Column, Scope
from cellbench.link.stages import STAGES
from cellbench.measure.metrics import METRICS
from cellbench.model.columns import (
    DERIVED,
    LEADING_SETTINGS,
    OF_SOLO_RUNS,
    SERIES,
    TRAILING_SETTINGS,
)

_OF_WORKLOADS = (Scope.TRANSFERS, Scope.VIDEO, Scope.CALL)
RUN_COLUMNS = (
    *LEADING_SETTINGS,
    *(column for column in METRICS if column.scope not in _OF_WORKLOADS),
    *(column for column in OF_SOLO_RUNS if column.scope not in _OF_WORKLOADS),
    *(column for column in METRICS if column.scope in _OF_WORKLOADS),
    *(column for column in OF_SOLO_RUNS if column.scope in _OF_WORKLOADS),
    *TRAILING_SETTINGS,
    *(column for stage in STAGES for column in stage.columns),
)
ALL_COLUMNS: tuple[Column, ...] = (*RUN_COLUMNS, *DERIVED, *SERIES)


def names_of(*scopes: Scope) -> list[str]:
    return [column.name for column in ALL_COLUMNS if column.scope in scopes]


MEASURED = names_of(Scope.LINK, Scope.FLOW, *_OF_WORKLOADS)
STAGE_SETTINGS = [each for stage in STAGES for each in stage.columns if each.scope is Scope.SETTING]
