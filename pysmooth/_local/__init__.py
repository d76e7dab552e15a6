"""Local polynomials on checked arrays."""
