"""The words of the seven checks. They describe the model, and never a cause in the world."""

SHAPES = {
    "parallel": "parallel",
    "proportional": "proportional",
    "parallel_on_link": "parallel on the link scale",
    "interacting": "interacting",
    "flat": "flat",
}

UNSAFE = (
    "fit.predict is unsafe on new data: it works out {terms:list} afresh from whichever rows it is "
    "given. The curves here hold it at its training values. Write the numbers into the formula, or "
    "use center(), before scoring with this fit."
)
NOT_INTERACTING = "You expected {feature:name} to interact, but its curves are {observed}."
NO_EXPECTATION = "The model has no formula to expect a shape from; give one with expect=."
OTHER_SHAPE = "The curves of {feature:name} are expected to be {expected}."
_DEPARTS = (
    " the curves of {feature:name} {expected}, but the model's own predict gives {observed} ones: "
    "{part:%} of their movement departs from that shape. Show the ICE curves."
)
NOT_AS_STATED = "You expected" + _DEPARTS
NOT_AS_IMPLIED = "The formula and link make" + _DEPARTS
NOT_AS_FITTED = (
    "The model's own predict does not follow the fitted effect of {feature:name}: they differ by "
    "{part:%} of its movement. Do not price from the coefficients."
)
HAS_SHAPE = "The curves of {feature:name} are {expected}."
HAS_FITTED_SHAPE = "The curves of {feature:name} are {expected}, and follow the fitted effect."

LOG_WOULD_EXPLAIN = (
    "A log link would explain the curves of {feature:name}. If the model is meant to be additive, "
    'pass link="identity".'
)
NO_INTERACTION = "The curves of {feature:name} are {observed}: no interaction."
OFF_SCALE = "Some curves of {feature:name} have no value on the {link} scale."
SLIGHT_INTERACTION = (
    "The curves of {feature:name} differ in {part:%} of their movement, too little to matter."
)
INTERACTION = (
    "The model's effect of {feature:name} depends on {partner:name}: the curves of single records "
    "differ in {part:%} of their movement{beyond}, and one average curve hides that. Read "
    "{feature:name} and {partner:name} together."
)
BEYOND_LINK = ", beyond what the {link} link explains"

NO_EFFECT = "{feature:name} has no effect, so there is nothing to cancel."
NOT_ESTIMABLE = "The curve of {feature:name} is not estimable."
NO_CANCELLING = "The PDP of {feature:name} hides no material part of its ICE curves' movement."
CANCELLING = (
    "The average curve of {feature:name} is nearly flat because single records' curves cancel: it "
    "moves by {curve:3} where they move by {ice:3}, in directions that depend on {partner:name}. "
    "Show the ICE curves, or the two-way plot with {partner:name}."
)

NO_AVERAGE = "The model cannot price a record with every feature at its mean."
AVERAGE_IS_NEAR = "The average record's curve is within {gap:%} of the PDP."
AVERAGE_IS_APART = (
    "The average record's curve for {feature:name} lies {gap:%} {side} the mean curve{shape}: the "
    "prediction at the mean is not the mean prediction."
)
SAME_SHAPE = ", with the same shape"
OTHER_AVERAGE_SHAPE = ", and has another shape"

TOO_FEW_TO_PAIR = "It takes {least} records to tell which combinations do not occur."
SUPPORTED = "At most {share:%} of the weight is unsupported at any value."
_UNSUPPORTED = (
    "The curve of {feature:name} rests on combinations that do not occur at {where:list}. At "
    "{worst}, {share:%} of the weight has values of {partner:name} that hardly occur with that "
    "{feature:name}. "
)
UNSUPPORTED = _UNSUPPORTED + "Show the ALE plot."
UNSUPPORTED_BUT_EXACT = _UNSUPPORTED + (
    "Its shape is exact all the same, since {feature:name} interacts with nothing; but its level "
    "there is no real policy's price."
)

THIN_LEVEL = "There is little data for {feature:name} = {levels:list}: {share:%} of the weight."
ZERO_LEVEL = (
    "The model prices {levels:list} at about zero: merge it with another level, and fit again."
)
THIN_END = (
    "its {end} end ({start} to {stop}) has {records:n:record}, at {density:%} of the middle's "
    "density"
)
THIN_ENDS = "There is little data at the edge of {feature:name}: {ends}."
AT_STAKE = "The curve goes {beyond:%} beyond its well-supported range there, on little evidence."
TOO_FEW_FOR_ENDS = "There are too few records to tell a thin end from the rest."
NOT_THIN = "No end or level of {feature:name} is short of data."
