"""From a model to prices: the tariff, and its impact on the book."""
