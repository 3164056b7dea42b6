"""Traces: what a link offers over time, and where that comes from."""
