"""The search for a window, and the rows that it holds out."""
