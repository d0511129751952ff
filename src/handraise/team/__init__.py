"""The public `Team`: wiring, scheduling and refitting."""
