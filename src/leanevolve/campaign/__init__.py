"""Campaigns: ShinkaEvolve chooses what to mutate, and the kernel scores each child."""
