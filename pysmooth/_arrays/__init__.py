"""Smoothing along the axes of an array."""
