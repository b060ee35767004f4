"""Shortening a proof after it is found."""
