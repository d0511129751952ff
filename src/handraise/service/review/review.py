"""`Review`, under the name that the manual gives it."""

from handraise.inbox.review import Review

__all__ = ["Review"]
