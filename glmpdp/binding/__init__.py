"""Joining a model to its records, unit and engine."""
