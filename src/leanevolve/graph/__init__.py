"""The AND-OR graph of checked steps, and the readable proofs that are assembled from it."""
