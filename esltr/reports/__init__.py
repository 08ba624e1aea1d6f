"""From an experiment's log to a verdict and its report."""
