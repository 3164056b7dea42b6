"""Pure functions over the tables. docs/results.md defines what they compute."""
