"""The files that a report makes from a folder's runs."""

PAGE, FIGURES, ANSWER, SUMMARY_TEX = "report.html", "figures", "answer.txt", "summary.tex"
TABLES = ("runs", "traces", "summary", "ranking", "recommendations")
# These are written only if they have rows.
OPTIONAL_TABLES = (
    "cross_check",
    "fairness",
    "expectations",
    "robustness",
    "settings",
    "completion_by_size",
)
RUNS_CSV = "runs.csv"
REPORT_FILES = (PAGE, ANSWER, SUMMARY_TEX, *(f"{name}.csv" for name in TABLES + OPTIONAL_TABLES))
