"""The rows that may be recommended, and what their cells say: numbers, units, dates and lists."""

from handraise.advice.catalogue.attribute import Attribute, Mask
from handraise.advice.catalogue.table import Catalogue

__all__ = ["Attribute", "Catalogue", "Mask"]
