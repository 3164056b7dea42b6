"""The summary as a LaTeX table."""

import pandas as pd

from cellbench.analysis.columns import COMPARISON
from cellbench.report.words import counted, number, title_of

SPECIAL = {letter: "\\" + letter for letter in "#$%&_{}"}
SPECIAL |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
SPECIAL |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
# After a row's end, [ and * would be taken for its options; the others would form ligatures.
SPECIAL |= {letter: f"{{{letter}}}" for letter in "[]*"} | {each: each + "{}" for each in "-`'"}
COLUMNS = ["throughput_mbps", "throughput_norm", "queue_delay_mean_ms", "queue_delay_mean_norm"]
COLUMNS += ["queue_delay_p95_ms", "queue_delay_p95_norm"]
HEAD = r"""% Needs \usepackage{booktabs}. Names in non-Latin letters need XeLaTeX or LuaLaTeX.
% Delay is queuing delay. Normalised: over each trace's highest throughput or lowest mean delay.
\begin{tabular}{@{}lrrrrrr@{}}
\toprule
& \multicolumn{2}{c}{Throughput} & \multicolumn{2}{c}{Mean delay} & \multicolumn{2}{c}{p95 delay} \\
\cmidrule(lr){2-3} \cmidrule(lr){4-5} \cmidrule(l){6-7}
Algorithm & Mbit/s & norm. & ms & norm. & ms & norm. \\"""


def escaped(text: str) -> str:
    return "".join(SPECIAL.get(each, each) if each.isprintable() else " " for each in text)


def summary_tabular(summary: pd.DataFrame) -> str:
    lines, comparison = [HEAD], None
    understating = summary.groupby(COMPARISON)["runs_understating_delay"].transform("sum")
    summary = summary.assign(runs_understating_delay_in_all=understating)
    for row in summary.sort_values(COMPARISON, key=_as_they_came, kind="stable").to_dict("records"):
        if comparison != (comparison := [row["case"], row["group"], row["setting"]]):
            about = counted(row["recordings"], "recording")
            about += f", {row['synthetic_traces']} synthetic" * row["synthetic"]
            if row["runs_understating_delay_in_all"]:
                about += "; some delays are lower bounds"
            title = escaped(f"{'; '.join(filter(None, comparison))} ({about})")
            lines += [r"\midrule", rf"\multicolumn{{7}}{{@{{}}l}}{{\emph{{{title}}}}} \\"]
            if note := escaped(row["trace_note"]):
                lines.append(rf"\multicolumn{{7}}{{@{{}}p{{8cm}}}}{{\footnotesize {note}}} \\")
        cells = [number(row[name]).replace("–", "--") for name in COLUMNS]
        lines.append(" & ".join([escaped(title_of(row["algorithm"])), *cells]) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _as_they_came(column: "pd.Series[str]") -> "pd.Series[int]":
    return pd.Series(pd.factorize(column)[0], column.index)
