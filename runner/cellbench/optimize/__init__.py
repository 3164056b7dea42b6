"""Tunes an algorithm, and searches for the network that breaks it, on one loop."""
