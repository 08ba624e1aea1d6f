"""The whole loop on a local engine, from nothing."""
