"""Each statistic, written once for every engine."""
