"""The tables, figure and timelines of report.html, as data for its templates."""
