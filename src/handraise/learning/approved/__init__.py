"""Approved answers: the free-text answers that may go out again, and how the team learns to choose one."""
