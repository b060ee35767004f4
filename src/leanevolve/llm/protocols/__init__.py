"""The wire formats of model endpoints, one to a file."""
