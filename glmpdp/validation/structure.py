"""What the formula lacks: features, shapes, interactions, the right link and the exposure."""

from dataclasses import replace
from functools import partial

import numpy as np

from glmpdp.comparison.compare import Comparison
from glmpdp.data.book import floats
from glmpdp.data.rows import Array
from glmpdp.explainer import Explainer
from glmpdp.refitting.candidates import Candidate, constructed
from glmpdp.refitting.search import Search, Step
from glmpdp.validation.finding import Case, Finding, found
from glmpdp.wording import findings as words

KINDS = {
    "feature": ("missing_feature", words.MISSING_FEATURE),
    "shape": ("missing_shape", words.MISSING_SHAPE),
    "interaction": ("missing_interaction", words.MISSING_INTERACTION),
    "link": ("link", words.LINK),
}
LEAST_POWER = 0.3  # of an unused column, for the outcome to be said to grow with it
POWER_GAP = 0.1  # from 1, that matters in the power of an exposure
ENDS = 0.01  # of the records at each end, whose changes are too extreme to quote


def searched(case: Case, comparison: Comparison | None) -> Search:
    """The link and the exposure compete with the terms, so that the best explanation wins."""
    extra = _exposure_tests(case)
    if has_link_test(case):
        level = case.model.records.mean(case.model.pricer.predict(scale="link"))
        extra.append(constructed("link", (), partial(_squared, level)))
    return Search(case.evidence, case.fit, case.unused, comparison, case.limits.significance, extra)


def has_link_test(case: Case) -> bool:
    """With one feature, a wrong link is only a wrong shape."""
    return len(case.unused.used) > 1


def has_volume(model: Explainer) -> bool:
    """Whether the outcome is of a kind that grows with exposure."""
    family = model.model.family
    return family is not None and (family.has_unit_dispersion or family.name == "tweedie")


def _squared(level: float, explainer: Explainer) -> Array:
    """Pregibon's (1980) test. Prices of about zero must not decide it."""
    eta = explainer.pricer.predict(scale="link") - level
    return eta.clip(*np.quantile(eta, [ENDS / 10, 1 - ENDS / 10])) ** 2


def _exposure(explainer: Explainer) -> Array | None:
    records, family = explainer.records, explainer.model.family
    is_rate = family is not None and family.name != "binomial"
    return records.prior if records.exposure is None and is_rate else records.exposure


def _log_exposure(name: str | None, explainer: Explainer) -> Array:
    book, values = explainer.records.book, _exposure(explainer)
    if name is not None:
        values = floats(book.series(name)) if name in book else None
    return np.zeros(len(book)) if values is None else np.log(np.where(values > 0, values, 1))


def _exposure_tests(case: Case) -> list[Candidate]:
    model = case.model
    if not has_volume(model) or (model.records.are_cells and _exposure(model) is not None):
        return []
    if _exposure(model) is not None:
        return [constructed("exposure", (), partial(_log_exposure, None))]
    return [constructed("exposure", (n,), partial(_log_exposure, n)) for n in case.unused.exposures]


def lacking(case: Case, search: Search) -> list[Finding]:
    """One finding for each effect, however many terms it took."""
    effects: dict[tuple[tuple[str, ...], str], list[Step]] = {}
    for step in search.steps:
        effects.setdefault((step.candidate.features, step.candidate.kind), []).append(step)
    findings = [_finding(case, steps) for steps in effects.values()]
    material = [one for one in findings if one is not None and one.size >= case.limits.material]
    link = next((one for one in material if one.kind == "link"), None)
    if link is None:
        return material
    bent = ("missing_shape", "missing_interaction")
    symptoms = [one for one in material if one.kind in bent and one.size < link.size]
    rest = [one for one in material if one is not link and one not in symptoms]
    return [replace(link, symptoms=tuple(symptoms)), *rest]


def _finding(case: Case, steps: list[Step]) -> Finding | None:
    candidate, before = steps[0].candidate, steps[0].before
    after = before + sum(step.after - step.before for step in steps)
    features, size = candidate.features, case.stake(before, after)
    if candidate.kind == "exposure":
        power = float(steps[0].params[0])
        if features:
            is_like = power > LEAST_POWER
            return (
                found("exposure", features[0], size, words.EXPOSURE_LEFT_OUT) if is_like else None
            )
        records = case.model.records
        name = records.per or next(iter(records.weight_names), "exposure")
        facts = {
            "exposure": name,
            "double": 2 ** (1 + power),
            "side": "under" if power < 0 else "over",
        }
        return (
            found("exposure", name, size, words.EXPOSURE_POWER, **facts)
            if abs(power) > POWER_GAP
            else None
        )
    kind, form = KINDS[candidate.kind]
    with np.errstate(all="ignore"):
        changes = (after - before) / np.abs(before)
    changes = changes[np.isfinite(changes) & (case.evidence.weights > 0)]
    moved = changes[np.abs(changes) >= case.limits.price_change]
    low, high = np.quantile(np.append(moved, np.median(changes)), [ENDS, 1 - ENDS])
    low, high = min(low, np.quantile(changes, ENDS)), max(high, np.quantile(changes, 1 - ENDS))
    finding = found(
        kind,
        features[0] if len(features) == 1 else features or None,
        size,
        form,
        **dict(zip(("first", "second"), features)),
        link=case.model.link,
        low=f"{low:+.0%}",
        high=f"{high:+.0%}",
    )
    return replace(finding, term=" + ".join(step.candidate.text for step in steps) or None)
