"""Everything that a home keeps, and all of the SQL."""
