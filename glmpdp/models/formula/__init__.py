"""A fitted formula as terms and factors that can be evaluated on any values."""
