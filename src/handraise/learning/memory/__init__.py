"""What is remembered of the experts' answers."""
