"""Checking and proving from Python. `leanevolve` exports the public names."""
