"""A Transformers chat model in this process. Importing this package does not import PyTorch."""
