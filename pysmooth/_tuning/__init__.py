"""Searches and held-out scores, for every selector."""
