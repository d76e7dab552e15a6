"""Nearest neighbours, counts and covers."""

# Pickles name this module too.
from pysmooth._moved import __getattr__  # noqa: F401
