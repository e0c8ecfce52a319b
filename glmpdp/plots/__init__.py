"""Tables in, Axes out. Nothing here knows a model."""
