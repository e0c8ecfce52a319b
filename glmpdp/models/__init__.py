"""One reader per library. Each yields a `Model`: a predictor, with a GLM or trees inside."""
