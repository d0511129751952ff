"""Whole lives of a home, played through its public doors from one seed. See docs/architecture.md."""
