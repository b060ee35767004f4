"""The Lean worker processes: their pool, protocol and sandbox."""
