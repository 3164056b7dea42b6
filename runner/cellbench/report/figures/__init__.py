"""Draws ready tables. report/plots.py makes those of an experiment's figures."""
