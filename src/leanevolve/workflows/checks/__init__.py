"""`setup`, `doctor`, `check` and `audit`: lists of checks."""
