"""The words of `validate`: for each form of finding, its message and its remedy.

They are written for a pricing committee, and so hold no code.
"""

PART = "({part} model) "

TITLES = {
    "not_converged": "A fit that has not converged",
    "zero_priced": "Risks priced at zero",
    "aliased": "Terms that repeat each other",
    "missing_feature": "A missing rating factor",
    "missing_interaction": "A missing interaction",
    "missing_shape": "The wrong shape",
    "misfit": "A mispriced segment",
    "exposure": "Exposure out of proportion",
    "link": "The wrong link",
    "variance": "The wrong variance",
    "influential": "A price set by a few records",
    "collinear": "Factors that overlap",
    "overfit": "Overfitting",
    "unstable": "An effect that changes over time",
    "reversal": "Prices that move the wrong way",
    "balance": "The wrong overall level",
    "challenger": "A model that does better",
    "idle_term": "Terms that add little",
    "dispersion": "Overdispersion",
    "left_out": "Records left out",
    "additive": "Curves that do not add as they should",
    "proportional": "Curves that do not multiply as they should",
    "interaction": "Interactions in the model",
    "cancellation": "Curves that cancel",
    "average_record": "A misleading average record",
    "extrapolation": "Extrapolation",
    "thin_ends": "Thin data",
}

NO_OUTCOMES = "the actual outcomes were not given"
NO_HOLDOUT = "no holdout was given"
NOT_A_HOLDOUT = (
    "The other records are ones that the model was fitted on, so they are not used as a holdout."
)
EXCLUDED_BUT_USED = "The model rates on {names}, which the validation was told to exclude."
NO_PERIOD = "no period was given"
NO_DIRECTIONS = "no directions were given"
NO_CHALLENGER = "no challenger was given"
IN_SAMPLE = "without a holdout, the more flexible model would be flattered"
NO_TERMS = "the model has no fitted terms"
NO_FAMILY = "the model states no distribution"
NO_CURVES = "the model has no factor that can be varied"
NO_VOLUME = "outcomes of this kind do not grow with exposure"
BINARY = "a yes-or-no outcome has only one possible variance"
FREE_DISPERSION = "the model estimates its own dispersion"
TOO_FEW = "there are too few records"
ONE_TERM = "the model has only one factor"
ALIASED = "some terms repeat each other exactly"

NOT_CONVERGED = (
    "The fitting stopped before it converged. Carrying on would move {size:%} of total expected, "
    "and no coefficient or interval can be relied on.",
    "Fit again with more iterations or other starting values.",
)
ZERO_LEVEL = (
    "Where {where}, the model predicts {price}, since none of those {records:n:record} {lacks}. "
    "That price rests on no evidence, and spoils the model's scores.",
    "Merge those records with similar risks, or simplify the term, and fit again.",
)
ZERO_PRICE = (
    "The model prices {records:n:record}{sample} at zero or less.",
    "Put a floor under its predictions, or fit it with a log link.",
)
ALIASED_TERMS = (
    "The data cannot tell {features:names} apart: {lost:n:coefficient} could take any value and "
    "fit as well, so the relativities of these factors are arbitrary.",
    "Drop the term that repeats the others, and fit again.",
)
ALIASED_CELLS = (
    "The formula has {lost:n:coefficient} for {features:names} that no record determines: a level "
    "or a combination is empty, or repeats the others.",
    "Merge or drop the empty or redundant level, and fit again.",
)

MISSING_FEATURE = (
    "{feature:name} is not in the model, and bears on the outcome. Adding it would move {size:%} "
    "of total expected, changing prices by {low} to {high}.",
    "Add {feature:name}, or record why it may not be used.",
)
MISSING_INTERACTION = (
    "The effect of {first:name} depends on {second:name}, and the model does not allow for that. "
    "Doing so would move {size:%} of total expected, changing prices by {low} to {high}.",
    "Add an interaction of {first:name} and {second:name}.",
)
MISSING_SHAPE = (
    "The outcomes do not follow the shape that the model gives {feature:name}. A more flexible one "
    "would move {size:%} of total expected, changing prices by {low} to {high}.",
    "Give {feature:name} a more flexible shape.",
)
LINK = (
    "The effects do not combine as the {link} link assumes: the model is off at its cheapest and "
    "dearest risks. Putting that right would move {size:%} of total expected.",
    "Try another link, or add the interactions between the strongest factors.",
)
EXPOSURE_LEFT_OUT = (
    "The outcome grows with {feature:name}, which looks like an exposure, and the model leaves it "
    "out. Allowing for it would move {size:%} of total expected.",
    "Fit again with {feature:name} as the exposure.",
)
EXPOSURE_POWER = (
    "The outcome is not in proportion to the exposure ({exposure:name}): twice as much of "
    "it brings "
    "{double:3} times the outcome, not 2. Short records are {side}priced, and {size:%} of total "
    "expected is at stake.",
    "Find out why, as when a claim ends a policy. If the fit allows for it, check that the tariff "
    "still covers the book's cost.",
)

SEGMENT = (
    "Where {where}, {sample}actual is {actual:total} against {expected:total} expected{level}: "
    "{gap:%} {side}."
)
MISFIT = (SEGMENT, "Find what sets that segment apart, and give it its own level or band.")
UNUSED_SEGMENT = (
    SEGMENT + " The model does not use {feature:name}.",
    "Add {feature:name}, or record why it may not be used.",
)
ON_HOLDOUT = "on the holdout "
AT_LEVEL = " at the overall level of actual"
IS_LEVEL = "{feature:name} is {levels:list}"
IS_BETWEEN = "{feature:name} is {start} to {stop}"
BALANCE = (
    "In all, {sample}actual is {actual:total} against {expected:total} expected: {gap:%} {side}.",
    "Find out whether it is trend or a change of mix, and reset the base rate.",
)

VARIANCE = (
    "The spread of the outcomes grows with the mean to the power {seen:2}, where the {family} "
    "family assumes {assumed:2}. So the fit gives the wrong weight to cheap and dear risks.",
    "Fit again with a family whose variance has about that power.",
)
INFLUENTIAL = (
    "Just {records:n:record}, with {held:%} of the actual total, {decide} the price where {where}: "
    "it would be {change:%} {side} without {them}.",
    "Cap large claims and spread the excess, or merge that segment with another.",
)
COLLINEAR = (
    "{first:name} and {second:name} carry nearly the same information, which makes the errors of "
    "their effects {factor:2} times as large. Their relativities offset each other, and neither "
    "can be read alone.",
    "Keep one of them, or replace one by its difference from the other.",
)
OVERFIT_HOLDOUT = (
    "On the holdout, only {slope:%} of the spread in the model's prices is borne out. The rest is "
    "noise that it has learnt, and {size:%} of total expected rests on it.",
    "Simplify the model, or shrink it towards the mean.",
)
OVERFIT_TERM = (
    "{feature:name} spends {df:n:coefficient} on an effect of which about {noise:%} is noise. That "
    "moves {size:%} of total expected by chance.",
    "Group the levels of {feature:name}, or give them credibility weights.",
)
OVERFIT_MODEL = (
    "The model has {df:n:coefficient}, and about {noise:%} of what they fit is noise. That moves "
    "{size:%} of total expected by chance.",
    "Drop or group the weakest terms.",
)
UNSTABLE = (
    "The effect of {feature:name} differs from one {period:name} to another by more than chance: "
    "its curves are typically {spread:%} from their mean.",
    "Find what changed, and price on the experience that will recur.",
)
REVERSAL = (
    "The price should be {direction} in {feature:name}, but for {share:%} of the book it moves the "
    "other way, by up to {worst:%} at {at}. The average curve does so by {pdp:%}.",
    "Constrain the model to be monotone in {feature:name}, or smooth it there.",
)
CHALLENGER = (
    "On the holdout, the model is outdone by {label}, with a deviance {gain:%} lower and "
    "a Gini of {theirs:3} against {ours:3}. The two differ on {size:%} of total "
    "expected.{closed}",
    "Find where their curves differ, and bring that into the model.",
)
CLOSED = " Putting the formula right would close {share:%} of that gap."
ALL_CLOSED = " Putting the formula right would close that gap."

IDLE_TERM = (
    "The data does not show that {features:names} adds anything to the other terms.",
    "Keep what there is a reason for, and consider dropping the rest.",
)
IDLE_PAIR = ("The data does not show that {features:names} interact.", IDLE_TERM[1])
DISPERSION = (
    "Outcomes vary {ratio:3} times as much as the {family} family assumes. The intervals and tests "
    "here allow for that where it matters.",
    "Do not quote the fit's own standard errors without widening them.",
)
LEFT_OUT = (
    "{records:n:record} {sample}could not be used: {why}.",
    "Check that they are like the rest.",
)
CHECK_REMEDIES = {
    "additive": "Do not score with this fit until that is explained.",
    "proportional": "Do not score with this fit until that is explained.",
    "interaction": "Price from the two factors together.",
    "cancellation": "Price from the two factors together.",
    "average_record": "Quote the average curve, not one typical risk.",
    "extrapolation": "Do not quote the curve's level there as a real policy's price.",
    "thin_ends": "Hold the price level there, or merge it with similar risks.",
}
