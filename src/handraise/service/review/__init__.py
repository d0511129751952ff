"""The reviewers' side of the service: the queue, what a ticket shows, and what can be done with it."""
