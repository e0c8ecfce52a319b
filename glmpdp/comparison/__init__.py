"""A GLM against its challengers: where they differ, and which term is missing."""
