"""`bind`: the one way from a specification to an `Explainer`."""

from dataclasses import replace

import numpy as np

from glmpdp.binding.controls import read_controls, require_inputs
from glmpdp.binding.preparation import Prepared, beside, following, prepare
from glmpdp.binding.sides import multiplied_sides
from glmpdp.explainer import Explainer
from glmpdp.models.admission import admitted
from glmpdp.specification import Sides, Specification


def bind(given: Specification) -> Explainer:
    found = prepared(given)
    given, model, records, derived = found.specification, found.model, found.records, found.derived
    if given.rows is not None:
        kept = np.isin(records.book.positions, given.rows)
        records = records.keep(kept, "another model cannot price them")
    pricer, reason = model.engine(admitted(model.inputs, records), derived)
    controls = read_controls(given.controls)
    explainer = Explainer(
        given, model, pricer.records, pricer, derived, found.unit, reason, controls
    )
    require_inputs(controls, explainer.inputs)
    if given.features is not None:
        named = (name for name in given.features if name in derived or explainer.feature(name))
        explainer = replace(explainer, chosen=derived.raw(named))
    for name in explainer.inputs:  # coded now, since an array fit's frame is the user's own array
        explainer.records.column(name)
    return explainer


def prepared(given: Specification) -> Prepared:
    is_product = isinstance(given.source, Sides)
    if given.lead is None:
        return multiplied_sides(given) if is_product else prepare(given)
    lead = prepared(given.lead)
    return beside(multiplied_sides(given) if is_product else following(given, lead), lead)
