"""The built-in prover: search with no model."""
