"""Kernels, spaces and windows, as the core takes them."""
