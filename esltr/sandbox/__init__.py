"""A local engine and simulated searchers."""
