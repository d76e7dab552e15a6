"""Kernel densities and sums."""
