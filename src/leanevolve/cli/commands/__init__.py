"""One module per family of commands. Each imports its work lazily, to keep `--help` quick."""
