"""Search for Lean 4 proofs. Anything may propose; only Lean's kernel gives credit."""
