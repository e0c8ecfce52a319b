"""Engines compute predictions with features replaced. They differ in speed alone."""
