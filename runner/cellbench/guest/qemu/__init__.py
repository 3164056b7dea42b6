"""The guest inside an emulated machine, for hosts on which ptrace does not work."""
