"""Maintains an installation: checks the machine, clears the cache, and exports the guest."""
