"""From the packets that saturatr saw arrive to a trace. docs/recording.md gives the method."""
