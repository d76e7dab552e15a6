"""Local likelihood."""
