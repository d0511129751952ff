"""The team's side: turns at submissions and hints, and the learning that follows from answers."""
