"""Readers that turn each tree library's models into one `Ensemble` form."""
