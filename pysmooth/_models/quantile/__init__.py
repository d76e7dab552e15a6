"""Local quantiles."""
