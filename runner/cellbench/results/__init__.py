"""The result folder, and the tables made from it."""
