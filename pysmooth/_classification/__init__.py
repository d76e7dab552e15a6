"""Plug-in classifiers."""
