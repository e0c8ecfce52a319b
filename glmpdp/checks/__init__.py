"""Judgements on one model's curves: their shape, and the data behind them."""
