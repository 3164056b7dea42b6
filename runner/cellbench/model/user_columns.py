"""The columns that users name: a workload's own numbers, and an algorithm's probes."""

from collections.abc import Iterable

from cellbench.support.errors import suggest

USER = "user_"  # begins the name of each
METRICS_FILE = "metrics.json"
PROBE = "probe_"  # likewise, in the time series


def is_user_column(column: object) -> bool:
    return isinstance(column, str) and column.startswith(USER)


def user_columns(columns: Iterable[object]) -> list[str]:
    return [str(column) for column in columns if is_user_column(column)]


def never_written(column: str, written: list[str]) -> str:
    """Says that no run has the column, and names the nearest that some have."""
    key = column.removeprefix(USER)
    hint = f" {suggest(column, written)}" if written else ""
    return f'no run wrote a number "{key}" to $CELLBENCH_OUT/{METRICS_FILE}.{hint}'
