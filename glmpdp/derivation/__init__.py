"""Columns that are computed from other columns."""
