"""The plugin scorer: the Learning to Rank plugin holds the model, and scores in the rescore phase."""
