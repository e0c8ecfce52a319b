"""Fitting a GLM again, with other terms or on other records."""
