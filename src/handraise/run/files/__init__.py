"""What only a whole file needs: its forecast, its parts and its table of results."""
