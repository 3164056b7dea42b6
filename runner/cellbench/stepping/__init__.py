"""The loop between a guest and an algorithm on the host, in Python or behind an environment."""
