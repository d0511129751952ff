"""Tickets, reviews and experts: the one way in which a person's answer comes in."""
