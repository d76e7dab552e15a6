"""Local polynomial regression and its selectors."""
