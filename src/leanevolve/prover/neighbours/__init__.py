"""Proofs of similar theorems, adapted to a goal."""
