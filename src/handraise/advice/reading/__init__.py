"""From a person's words to constraints: the model reads, and code checks what it read."""
