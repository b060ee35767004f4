"""`replay`: a reader for each kind of stored run."""
