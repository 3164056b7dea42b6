"""Runs on a Dask cluster. Only `send` and `work` need the extra `cluster`."""
