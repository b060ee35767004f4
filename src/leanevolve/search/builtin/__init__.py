"""The built-in prover: search with no model."""

from leanevolve.search.builtin.prover import prove

__all__ = ["prove"]
