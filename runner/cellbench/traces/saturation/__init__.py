"""Turns the packet arrivals that saturatr logged into a trace. docs/recording.md has the method."""
