"""Which tactics to try at a goal. `moves.py` lists the rules."""
