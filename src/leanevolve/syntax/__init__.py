"""Lean text before a worker has read it: tokens, commands, names and edits."""
