"""The kinds of model. Each says what it can do, and makes its own engine."""
