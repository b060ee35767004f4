"""Finding counterexamples, and proving that they refute a goal."""
