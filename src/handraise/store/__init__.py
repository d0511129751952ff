"""Everything that a home keeps, in SQLite."""
