"""The statistics of a verdict and of a ranking. Nothing here reads or writes."""
