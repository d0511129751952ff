"""What `train` and `export` do."""
