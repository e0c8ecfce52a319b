"""The first page, for a reader who is no statistician. It describes the model, never a cause."""

import pandas as pd

from glmpdp.checks.diagnosis import Diagnosis
from glmpdp.checks.findings import MERGE
from glmpdp.comparison.alignment import seen_share
from glmpdp.explainer import Explainer
from glmpdp.statistics.actual import ActualVsExpected
from glmpdp.statistics.importance import Importance
from glmpdp.statistics.lift import Lift
from glmpdp.statistics.partial_result import Partial
from glmpdp.statistics.residuals import Residuals
from glmpdp.text import counted, listing, percent, show


def overview(
    explainer: Explainer, diagnosis: Diagnosis | None, ranked: Importance | None, lift: Lift | None
) -> list[str]:
    records = explainer.records
    said = [
        f"The model predicts {explainer.unit}. Over {counted(len(records))}, its mean prediction "
        f"is {show(records.mean(explainer.fitted), 3)}."
    ]
    seen = seen_share(explainer)
    if seen is not None and not 0.25 < seen <= 0.9:
        which = "the records that it was fitted on" if seen > 0.9 else "new records: a holdout"
        said.append(f"These are {which}.")
    if lift is not None:
        actual = lift.table["actual"]
        said[0] += f" The actual figure is {show(actual.mean(), 3)}."
        said.append(
            f"In the tenth of the book that it rates highest, the actual figure is "
            f"{show(actual.iloc[-1], 3)}; in the tenth that it rates lowest, "
            f"{show(actual.iloc[0], 3)}."
        )
    if diagnosis is not None and ranked is not None:
        leading = list(ranked.table.index[ranked.table["ice"] > 0][:3])
        if leading:
            ranges = [_range(name, diagnosis.effects[name]) for name in leading]
            said.append(f"Its predictions depend most on {listing(leading)}.")
            if any(ranges):
                runs = "; ".join(filter(None, ranges))
                said[-1] += f" Where there is enough data, the mean prediction runs {runs}."
    return said


def _range(name: str, partial: Partial) -> str:
    backdrop = partial.backdrop()
    curve = partial.table.loc[~(backdrop.thin | backdrop.extrapolated), "estimate"].dropna()
    if curve.nunique() < 2:
        return ""
    low, high = curve.argmin(), curve.argmax()
    lowest, highest = (
        f"{show(curve.iloc[k], 3)} at {name} {show(curve.index[k])}" for k in (low, high)
    )
    return f"from {lowest} to {highest}"


def findings(
    explainer: Explainer,
    diagnosis: Diagnosis | None,
    ranked: Importance | None,
    fit: Residuals | None,
    actuals: dict[str, ActualVsExpected],
) -> list[str]:
    """Faults first, then what changes the reading of a price; within each, by importance."""
    said = [
        f"{counted(n)} could not be used: {why}." for why, n in explainer.records.left_out.items()
    ]
    if explainer.records.target is None:
        said.append("The actual outcomes were not given, so nothing here tests the predictions.")
    said += _missed(actuals)
    if diagnosis is not None and ranked is not None:
        order = {name: k for k, name in enumerate(ranked.table.index)}
        flags = diagnosis.flags.sort_values(
            "feature", key=lambda names: names.map(order), kind="stable"
        )
        faults = flags["check"].isin(["additive", "proportional"])
        faults |= flags["message"].str.contains(MERGE, regex=False)
        said = [*flags.loc[faults, "message"], *said]
        said += _dependent(flags) + _unsupported(flags)
    if fit is not None and fit.dispersion_p < 0.05 and fit.dispersion > 1.05:
        said.append(
            f"Outcomes vary more than the model assumes (dispersion {fit.dispersion:.2f}), so "
            "intervals that rest on that assumption should be about "
            f"{percent(fit.dispersion**0.5 - 1)} wider."
        )
    return said


def _missed(actuals: dict[str, ActualVsExpected]) -> list[str]:
    """Features whose intervals are missed more often than chance explains."""
    from scipy.special import bdtrc

    missed = [
        f"{name} ({found.misses} of {len(found.table)} groups)"
        for name, found in actuals.items()
        if bdtrc(found.misses - 1, len(found.table), 1 - found.level) < 0.01
    ]
    lead = "Actual outcomes differ from the predictions by more than chance for"
    return [f"{lead} {listing(missed)}."] if missed else []


def _dependent(flags: pd.DataFrame) -> list[str]:
    said, told = [], set()
    for row in flags[flags["check"] == "cancellation"].itertuples():
        told.add(frozenset([row.feature, row.partner]))
        said.append(
            f"{row.feature} looks unimportant on average, but is not: the model moves predictions "
            f"up with it for some values of {row.partner} and down for others."
        )
    pairs: dict[frozenset[str], str] = {}
    for row in flags[flags["check"] == "interaction"].itertuples():
        if frozenset([row.feature, row.partner]) not in told:
            pairs.setdefault(
                frozenset([row.feature, row.partner]), f"{row.feature} with {row.partner}"
            )
    if pairs:
        said.append(
            "The model's response to a feature changes with another feature: "
            f"{listing(pairs.values())}. One average curve does not describe every policy "
            "there; read them together."
        )
    return said


def _unsupported(flags: pd.DataFrame) -> list[str]:
    said = []
    far = flags[flags["check"] == "extrapolation"]
    if len(far):
        pairs = listing(f"{row.feature} (against {row.partner})" for row in far.itertuples())
        said.append(
            f"Parts of the curves for {pairs} average over policies that hardly occur in the data. "
            "Those stretches are drawn dashed, and are the model's guess, not experience."
        )
    thin = flags.loc[flags["check"] == "thin_ends", "feature"]
    if len(thin):
        said.append(
            f"There is little data at an end or a level of {listing(thin, 8)}. Prices there, drawn "
            "dotted or hollow, rest on few policies."
        )
    if (flags["check"] == "average_record").any():
        gap = flags.loc[flags["check"] == "average_record", "value"].max()
        said.append(
            f"The prediction for one average policy is up to {percent(gap)} away from the average "
            "prediction, so a single example policy should not be quoted for the book."
        )
    return said
