"""Reads input as people hold it into float64 matrices, and shows results in its terms."""
