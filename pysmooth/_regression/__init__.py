"""The regression estimators."""
