"""One file for each method that uses a model. `registry.py` lists them."""
