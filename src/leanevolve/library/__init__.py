"""What is already known: the store of schemas, and search over it and over Lean environments."""
