"""Rows that depend on each other: clusters, and noise that is correlated along one column."""
