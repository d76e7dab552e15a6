"""Choosing a density's bandwidth and the shape of its kernel."""
