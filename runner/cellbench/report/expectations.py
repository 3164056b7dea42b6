"""Expectations on the console."""

import math

import pandas as pd

from cellbench.support.terminal import results_console

MAX_MISSES_SHOWN = 5


def _formatted(value: float) -> str:
    return "no value" if math.isnan(value) else f"{value:.4g}"


def show_expectations(table: pd.DataFrame) -> None:
    if table.empty:
        return
    held = table.groupby("name")["held"].all()
    lines = [f"\nExpectations that held: {held.sum()} of {len(held)}"]
    for name, rows in table.groupby("name", sort=False):
        first, misses = rows.iloc[0], rows[~rows["held"]]
        verdict = "NOT HELD" if len(misses) else "held"
        lines.append(f"{verdict:<9} {name}" + f": {first['claim']}" * bool(first["claim"]))
        ends = dict.fromkeys(map(_formatted, (rows["measured"].min(), rows["measured"].max())))
        details = [f"expected {first['expected']}", f"measured {' to '.join(ends)}"]
        if len(rows) > 1:
            details[-1] += f"; held in {len(rows) - len(misses)} of {len(rows)}"
            shown = misses.head(MAX_MISSES_SHOWN).to_dict("records")
            details += [f"  {_formatted(row['measured'])} for {row['case']}" for row in shown]
            details += ["  more in expectations.csv"] * (len(misses) > MAX_MISSES_SHOWN)
        details += [f"no value: {reason}" for reason in rows["reason"].unique() if reason]
        lines += [f"{'':<9} {detail}" for detail in details]
    results_console.print("\n".join(lines), soft_wrap=True)
