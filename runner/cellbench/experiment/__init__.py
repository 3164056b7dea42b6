"""From a file and flags to a list of Runs."""
