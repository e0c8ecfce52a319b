"""The words of a comparison."""

BETTER = "{model} fits better than {first}"
WORSE = "{model} fits worse than {first}"
ALIKE = "{model} cannot be told apart from {first}"
DEVIANCE = (
    "{verdict}: its mean deviance differs by {difference:2} ({level}% interval {lower:2} to "
    "{upper:2})."
)
GAP = (
    "For {feature:name}, the curves' shapes differ by {gap:%}; most at {where}, where that of "
    "{model} is {difference:%} {side}{weak}."
)
WEAK = ", on thin or extrapolated data"
