"""What people ask of a density: its contours, its peaks, and densities of fewer columns."""
