"""Converts the user's input to float64 matrices, and converts results back to its types."""
