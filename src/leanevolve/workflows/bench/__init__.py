"""`bench`: run a strategy over a set of problems."""
