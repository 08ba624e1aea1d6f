"""Feature sets and models, and the scorers that rank with them on a cluster."""
