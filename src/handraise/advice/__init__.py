"""Advice that a person can rely on: the HCRA loop."""
