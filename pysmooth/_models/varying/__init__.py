"""Regressions whose coefficients vary with x."""
