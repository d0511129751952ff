"""A Transformers chat model in this process. Importing this package does not import PyTorch."""

from handraise.models.local.model import LocalModel

__all__ = ["LocalModel"]
