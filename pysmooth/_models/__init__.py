"""The regressions. Each gives a function, a fit, an objective and a variance."""
