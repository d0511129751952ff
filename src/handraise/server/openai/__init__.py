"""The OpenAI-compatible door. Both of its APIs become one chat request, and one reply in two formats."""
