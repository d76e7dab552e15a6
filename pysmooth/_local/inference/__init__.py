"""Intervals and bands for local polynomials."""
