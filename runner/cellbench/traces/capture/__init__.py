"""Reads packet captures: the file's frames, the IP packets in those, and the flows among those."""
