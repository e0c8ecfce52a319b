"""`validate`: what is wrong with a model, worst first."""
