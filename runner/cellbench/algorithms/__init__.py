"""Congestion controls: the built-in ones, variants of them, and a user's own."""
