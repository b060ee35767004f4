"""One self-contained HTML page for a run, a comparison of runs, or the ledger."""
