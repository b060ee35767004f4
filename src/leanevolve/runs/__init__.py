"""Run folders: the event chain, the files beside it, and their verification."""
