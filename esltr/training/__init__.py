"""From logged features to a model: split, fit, tune, select, evaluate."""
