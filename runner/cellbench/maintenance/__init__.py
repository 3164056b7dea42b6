"""Looking after an installation: its checks, its cache, and a guest that travels."""
