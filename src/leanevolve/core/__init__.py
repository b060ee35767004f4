"""Values, errors, hashing and settings that every other package shares."""
