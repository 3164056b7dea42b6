"""Each function here draws a ready table on given axes. report/plots.py makes the tables."""
