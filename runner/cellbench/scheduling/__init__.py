"""Does the runs of a plan, on this machine or on a cluster, and estimates their cost."""
