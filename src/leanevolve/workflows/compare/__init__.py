"""`compare`: paired statistics over runs."""
