"""DLPO: both of HILA's loops on one LoRA adapter. Importing this package does not import PyTorch."""

from handraise.learning.weights.api import export_merged, train_adapter, write_untrained
from handraise.learning.weights.groups import groups_from
from handraise.learning.weights.types import Demonstration, Group, Recipe

__all__ = [
    "Demonstration",
    "Group",
    "Recipe",
    "export_merged",
    "groups_from",
    "train_adapter",
    "write_untrained",
]
