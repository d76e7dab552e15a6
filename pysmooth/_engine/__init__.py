"""The Python face of the core: kernels, locations, spaces and sums."""
