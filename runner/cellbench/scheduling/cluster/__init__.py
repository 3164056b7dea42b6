"""Runs on a Dask cluster. These modules need the extra `cluster`."""
