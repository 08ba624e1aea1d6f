"""The server of a live test, its log, and the same test as a Python call."""
