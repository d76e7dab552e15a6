"""Additive models: an intercept plus a penalised spline, a line or levels for each column."""
