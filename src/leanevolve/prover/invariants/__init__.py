"""Proving claims about loops through guessed invariants."""
