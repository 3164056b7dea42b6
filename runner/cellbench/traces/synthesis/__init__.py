"""Synthetic traces: a small model, fitted to recordings and drawn from by a seed."""
