"""The emulated path: a file for each stage, with its keys, checks, columns and options."""
