"""Histogram regression."""
