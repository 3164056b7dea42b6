"""Results for people: the console's tables and the figures."""
