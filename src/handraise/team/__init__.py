"""The public `Team` and `Service`. They read settings, and put the other folders' parts together."""
