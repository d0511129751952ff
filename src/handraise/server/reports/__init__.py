"""What the pages show of a home. Nothing here changes it."""
