"""Housekeeping: setting up, checking and describing a workspace."""
