"""LLM agents that know when to ask a person."""
