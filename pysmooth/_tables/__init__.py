"""Fits as piecewise polynomials."""
