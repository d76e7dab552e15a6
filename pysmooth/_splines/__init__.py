"""Penalised splines on plain arrays: bases, terms, the solver and the coefficients' covariance."""
