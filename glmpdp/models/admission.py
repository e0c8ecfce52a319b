"""Checking the data against what the model can take, and leaving out what it cannot price."""

from collections.abc import Mapping

import numpy as np

from glmpdp.data.book import require_numbers
from glmpdp.data.grid import require_levels
from glmpdp.data.records import Records
from glmpdp.data.rows import ALL, Array
from glmpdp.errors import GlmpdpError
from glmpdp.structure.design import Design
from glmpdp.structure.estimability import TOLERANCE
from glmpdp.structure.glm import Glm
from glmpdp.structure.inputs import Input
from glmpdp.structure.terms import Factor, factors_of
from glmpdp.text import listing


def admitted(inputs: Mapping[str, Input], records: Records) -> Records:
    """The records whose every input the model can take."""
    names = [name for name, given in inputs.items() if given.used]
    records.book.declare(
        n for n, given in inputs.items() if given.as_levels or given.levels is not None
    )
    for name in names:
        given, column = inputs[name], records.column(name)
        if given.numeric:
            require_numbers(column, name, "The model's input")
        if given.levels is not None:
            require_levels(name, column.values, given.levels, "does not occur in the training data")
    return without_missing(records, [n for n in names if not inputs[n].takes_missing])


def missing_in(records: Records, names: list[str]) -> tuple[list[str], Array]:
    """Which of the columns have missing values, and the records that have any."""
    columns = {n: records.column(n) for n in names if records.column(n).missing.any()}
    found = np.zeros(len(records), bool)
    for column in columns.values():
        found |= column.missing.take(column.codes)
    return list(columns), found


def without_missing(records: Records, names: list[str]) -> Records:
    names, found = missing_in(records, names)
    return records.without(found, f"{listing(names)} missing", "Fill the values to use them.")


def priced(glm: Glm, records: Records, design: Design) -> tuple[Records, Design, Array]:
    """The records for which a GLM has a prediction, with their design and linear predictor."""
    with np.errstate(all="ignore"):
        eta = design.linear(glm.params)
    lost = ~np.isfinite(eta)
    if lost.any():
        factors = [f for f in factors_of(design.terms) if _has_gaps(design, f)]
        remedy = "Keep their values within the range of the training data"
        if any(factor.bounds for factor in factors):
            remedy = "Clip their values, or fit again with a wider lower_bound= and upper_bound="
        reason = f"outside the range of {listing(factor.code for factor in factors)}"
        records = records.without(lost, reason, remedy + ".")
    elif glm.null is not None and (lost := np.abs(design.linear(glm.null)) > TOLERANCE).any():
        reason = "no training record has their combination of values"
        records = records.without(lost, reason, "Merge levels, or drop the interaction.")
    else:
        return records, design, eta
    return priced(glm, records, Design(design.terms, records.column, len(records)))


def _has_gaps(design: Design, factor: Factor) -> bool:
    part = next(p for term in design.terms for p in term.parts if p.factor is factor)
    table, index = design.basis(part, ALL)
    gaps = np.isnan(table[0])
    return bool((gaps if index is None else gaps[index]).any())


def require_finite(predictions: Array) -> None:
    lost = int((~np.isfinite(predictions)).sum())
    if lost:
        raise GlmpdpError(
            f"The model's predictions are NaN or infinite for {lost:,} of {len(predictions):,} "
            "records. Correct the model, or drop those rows from the data."
        )
