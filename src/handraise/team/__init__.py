"""The public `Team`: pipeline, scheduling and refitting."""
