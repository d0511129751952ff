"""A caller's side: taking a question in, and reading what came of it."""
