"""The model of the person: what confidence to show them, and how likely they are to accept."""

from handraise.advice.person.model import Decision, PersonModel, home_model

__all__ = ["Decision", "PersonModel", "home_model"]
