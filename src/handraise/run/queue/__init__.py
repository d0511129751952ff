"""A service's work: the queue of submissions, uploads and hints, and what follows from answers and time."""
