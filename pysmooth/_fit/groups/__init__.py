"""Separate fits that answer as one: for each label of `by=`, or for responses with gaps."""
