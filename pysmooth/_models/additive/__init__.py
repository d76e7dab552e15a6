"""Additive models: an intercept plus a local polynomial, a line or levels for each column."""
