"""The method of a live test: who sees what, and which ranker a click counts for. It does no I/O."""
