"""Random subspaces and projections."""
