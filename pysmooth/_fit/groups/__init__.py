"""`by=`: a separate fit for each label, for any estimator."""
