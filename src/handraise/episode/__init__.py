"""The HILA loop: a serialisable state, and the step that advances it."""
