"""What `advise` and `decide` do."""
