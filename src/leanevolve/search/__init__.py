"""Searching for proofs."""
