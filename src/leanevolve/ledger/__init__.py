"""The research ledger: one auditable memory over many runs, people and agents."""
