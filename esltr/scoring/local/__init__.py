"""The local scorer: a stock cluster gives the feature values, and XGBoost scores them in this process."""
