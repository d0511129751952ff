"""A report as people read it: tables, charts and one page."""
