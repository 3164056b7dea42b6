"""A variant's swept parameters as columns, read from its names, like mine(beta=76)."""

import re
from collections.abc import Collection

import pandas as pd

VARIANT = "variant"
PARAMETER = "parameter_"  # begins the name of a swept parameter's column

# A workload's name may stand around a variant's, and `join` may add a name after it.
_NAME = re.compile(r"(.*)\((\w+=[^()]*)\)(.*)", re.DOTALL)


def split_name(algorithm: str) -> tuple[str, dict[str, str]]:
    """The variant's name, and the value of each swept parameter as it was written."""
    if not (match := _NAME.fullmatch(algorithm)):
        return algorithm, {}
    pairs = (each.partition("=") for each in re.split(r" (?=\w+=)", match[2]))
    return match[1] + match[3], {name: value for name, _, value in pairs}


def name_without(algorithm: str, columns: Collection[str]) -> str:
    """The algorithm's name without the parameters of these columns, and with any others."""
    variant, values = split_name(algorithm)
    kept = [f"{name}={value}" for name, value in values.items() if PARAMETER + name not in columns]
    if len(kept) == len(values):
        return algorithm
    return f"{variant}({' '.join(kept)})" if kept else variant


def parameter_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in table.columns if name.startswith(PARAMETER)]


def variant_columns(table: pd.DataFrame) -> list[str]:
    """The columns that `with_variant_columns` adds, as far as the table has them."""
    return [VARIANT] * (VARIANT in table) + parameter_columns(table)


def with_variant_columns(runs: pd.DataFrame) -> pd.DataFrame:
    """Adds `variant` and `parameter_NAME` for the algorithm under test, if any sweeps a parameter.

    They are empty in the rows of other algorithms.
    """
    runs, found = runs.drop(columns=variant_columns(runs)), {}
    firsts = runs.loc[runs["flow"] == 0].reindex(columns=["tested", "parameters"])
    for algorithm, parameters in firsts.drop_duplicates().itertuples(index=False):
        variant, values = split_name(str(algorithm))
        # A user's own name, like that of a C file, may only look like a sweep's.
        if values and all(name in str(parameters) for name in values):
            found[algorithm] = {VARIANT: variant} | {PARAMETER + k: v for k, v in values.items()}
    return runs.join(pd.DataFrame.from_dict(found, orient="index"), on="tested") if found else runs
