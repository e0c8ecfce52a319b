"""Records, their columns and weights, and what can be said of them with no model."""
