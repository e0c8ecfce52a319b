"""`validate`: every test of a model, gathered into one verdict."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.binding.bind import bind
from glmpdp.binding.explain import as_explainer, explain
from glmpdp.binding.home import at_home, sides_of
from glmpdp.checks.diagnosis import Diagnosis, diagnosed, read_thresholds
from glmpdp.checks.monotone import monotone as reversals
from glmpdp.checks.verdicts import CHECKS
from glmpdp.comparison.compare import Comparison, compared
from glmpdp.data.book import as_frame
from glmpdp.data.identifiers import is_identifier
from glmpdp.errors import GlmpdpError, unwarned, warn
from glmpdp.explainer import Explainer
from glmpdp.refitting.eligibility import read_exclusions
from glmpdp.refitting.groups import periods
from glmpdp.refitting.refit import obstacle
from glmpdp.refitting.search import Search
from glmpdp.refitting.stability import Stability, stability
from glmpdp.refitting.suggest import suggestions
from glmpdp.text import listing
from glmpdp.thresholds import DEFAULT, Thresholds
from glmpdp.validation import coefficients, faults, residual_tests, structure
from glmpdp.validation import holdout as new
from glmpdp.validation.finding import CONCERNS, FAULTS, SEVERITIES, Case, Finding, Skipped, found
from glmpdp.validation.result import Validation, tabulated
from glmpdp.validation.symptoms import with_segments
from glmpdp.wording import findings as words
from glmpdp.wording.sentence import say

CHALLENGER, CURRENT = "the challenger", "the current prices"
KINDS = (*FAULTS, *CONCERNS, "idle_term", "dispersion", "left_out", *CHECKS)
SEARCHED = ("missing_feature", "missing_interaction", "missing_shape", "link", "exposure")
# What a product's two sides are asked, since each is a GLM with records of its own.
OF_SIDES = (
    *FAULTS,
    *SEARCHED,
    "variance",
    "influential",
    "collinear",
    "unstable",
    "idle_term",
    "dispersion",
)


def validate(
    model: Any,
    holdout: Any = None,
    *,
    challenger: Any = None,
    period: str | None = None,
    current: Any = None,
    monotone: Mapping[str, str] | None = None,
    exclude: Any = None,
    thresholds: Thresholds | Mapping[str, float] = DEFAULT,
) -> Validation:
    """Find what is wrong with a model, worst first.

    A concern must be significant after allowing for the whole search, and material in money. A
    cause is reported once, with its symptoms under it. docs/validating.md has each test.

    Parameters
    ----------
    model
        A statsmodels fit, or an `Explainer` of any model or product.
    holdout
        Records that the model has not seen, as a frame or as the model bound to them.
    challenger
        Another model, as `compare` takes it.
    period
        A column such as the year, on each value of which the model is refitted.
    current
        The prices in force, as a column of rates or a model. The pack shows the impact on them.
    monotone
        The way that prices must move, as in `{"bm": "increasing"}`.
    exclude
        Columns that must never be proposed.
    thresholds
        A `Thresholds`, or a dict of some of its fields.

    Returns
    -------
    Validation

    Examples
    --------
    >>> import glmpdp as gp, statsmodels.formula.api as smf
    >>> book = gp.datasets.motor(20_000)[["nclaims", "expo", "fuel", "zone"]]
    >>> fit = smf.poisson("nclaims ~ fuel", book, exposure=book.expo).fit(disp=0)
    >>> gp.validate(fit).table.loc[0, ["kind", "feature"]].tolist()
    ['missing_feature', 'zone']
    """
    limits = read_thresholds(thresholds)
    with unwarned() as raised:
        given = as_explainer(model)
        home = at_home(given)
        other = None if given is home else given
        if holdout is not None:
            other = holdout if isinstance(holdout, Explainer) else explain(given, as_frame(holdout))
        training = home.model.training
        if (
            other is not None
            and training is not None
            and not training.has_frame
            and home.specification.frame is None
            and not home.model.locked
        ):
            home = at_home(other)
        other = _unseen(other)
        if other is not None and not (has_weight := other.records.weights > 0).all():
            # Such as the policies with no claim, for a severity model.
            other = bind(
                replace(other.specification, rows=other.records.book.positions[has_weight])
            )
        columns = {
            n for one in (home, other) if one is not None for n in one.records.book.frame.columns
        }
        excluded = read_exclusions(exclude, columns)
        rated = home.used_columns
        if used := [n for n in excluded if n in rated and n not in home.controls]:
            warn(words.EXCLUDED_BUT_USED.format(names=listing(used)))
        excluded += [one for one in (current, challenger) if isinstance(one, str)]
        if period is not None:
            periods(home, period)
        case = Case(home, other, limits, excluded, period, monotone)
        on = home if other is None else other
        rivals = {CHALLENGER: challenger, CURRENT: current}
        comparisons = [
            compared({"the model": on, label: rival}, quiet=label == CURRENT, brief=True)
            for label, rival in rivals.items()
            if rival is not None
        ]
        result = _validated(case, comparisons)
    return replace(result, current=current, warnings=tuple(dict.fromkeys(raised)))


def validate_first(comparison: Comparison, limits: Thresholds) -> Validation:
    """The first model of a comparison, with the others as its challengers."""
    first, *others = comparison.models.values()
    rates = [one for one in others if not one.model.has_curves]
    with unwarned() as raised:
        home, columns = at_home(first), [str(one.model.response) for one in rates]
        result = _validated(
            Case(home, None if home is first else _unseen(first), limits, columns), [comparison]
        )
    return replace(result, current=next(iter(columns), None), warnings=tuple(dict.fromkeys(raised)))


def _unseen(holdout: Explainer | None) -> Explainer | None:
    if holdout is None or not holdout.is_in_sample:
        return holdout
    warn(words.NOT_A_HOLDOUT)
    return None


class _Ledger:
    """The findings so far, and why each kind that was not tested was skipped."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self.skipped: dict[str, str] = {}
        self.ran: set[str] = set()

    def attempt[T](self, kinds: tuple[str, ...], work: Callable[[], T]) -> T | None:
        try:
            result = work()
        except Skipped as reason:
            self.skipped |= {kind: str(reason) for kind in kinds if kind not in self.skipped}
            return None
        self.ran |= {*kinds}
        return result

    def run(self, kind: str, work: Callable[[], list[Finding]]) -> None:
        self.findings += self.attempt((kind,), work) or []

    def skip(self, kind: str, reason: str) -> None:
        self.ran.discard(kind)
        self.skipped[kind] = reason

    def checked(self) -> pd.DataFrame:
        seen = {f.kind for one in self.findings for f in (one, *one.symptoms)}
        rows = [
            ("found", "")
            if k in seen
            else ("pass", "")
            if k in self.ran
            else ("skipped", self.skipped[k])
            for k in KINDS
        ]
        return pd.DataFrame(rows, pd.Index(KINDS, name="kind"), ["status", "reason"])


def _validated(case: Case, comparisons: list[Comparison], is_side: bool = False) -> Validation:
    model, ledger = case.model, _Ledger()
    _faults(case, ledger)
    guide = next((one for one in comparisons if CURRENT not in one.models), None)
    search = _terms(case, ledger, guide)
    refits = ledger.attempt(("unstable",), lambda: _refits(case))
    ledger.findings += [] if refits is None else _unstable(case, refits)
    ledger.run("overfit", lambda: coefficients.noisy(case))
    if not any(one.kind == "overfit" for one in ledger.findings):
        ledger.run("overfit", lambda: new.overfit(case))
    parts = {} if is_side else _sides(case, ledger)
    kinds = ("misfit", "balance", "missing_feature")
    ledger.findings = (
        ledger.attempt(kinds, lambda: with_segments(case, ledger.findings, search))
        or ledger.findings
    )
    ledger.run("reversal", lambda: _reversals(case))
    ledger.run("challenger", lambda: new.challenged(case, comparisons, search))
    busy = {case.period, *(name for one in ledger.findings for name in one.features)}
    ledger.run("idle_term", lambda: coefficients.idle_terms(case, busy))
    ledger.run("left_out", lambda: _left_out(case))
    used = case.unused.used
    hidden = tuple(name for name in used if is_identifier(model.records, name, used[:20]))
    diagnosis = ledger.attempt(CHECKS, lambda: _diagnosis(case, hidden))
    ledger.findings += [] if diagnosis is None else _flags(diagnosis)
    ledger.findings.sort(
        key=lambda f: (SEVERITIES.index(f.severity), f.kind == "challenger", -np.nan_to_num(f.size))
    )
    has_formula = search is not None and model.model.formula is not None
    return Validation(
        tabulated(ledger.findings),
        model.context,
        ledger.checked(),
        tuple(ledger.findings),
        model,
        case.holdout,
        case.thresholds,
        diagnosis,
        suggestions(search) if search is not None and has_formula else None,
        refits,
        tuple(comparisons),
        None,
        parts,
        hidden,
        (),
    )


def _faults(case: Case, ledger: _Ledger) -> None:
    ledger.run("zero_priced", lambda: faults.zero_priced(case))
    unfinished = ledger.attempt(("not_converged",), lambda: faults.not_converged(case)) or []
    if unfinished and ledger.findings and not unfinished[0].size >= case.limits.material:
        # A coefficient that runs off to infinity never converges.
        ledger.findings[0] = ledger.findings[0].with_symptom(unfinished.pop())
    ledger.findings += unfinished
    ledger.run("aliased", lambda: faults.aliased(case))


def _terms(case: Case, ledger: _Ledger, guide: Comparison | None) -> Search | None:
    search = ledger.attempt(
        (*SEARCHED, "variance", "dispersion"), lambda: structure.searched(case, guide)
    )
    if search is not None:
        ledger.findings += structure.lacking(case, search)
        ledger.ran -= {"variance", "dispersion"}
        ledger.run("variance", lambda: residual_tests.variance(case, search.scorer.fit))
        ledger.run("dispersion", lambda: residual_tests.dispersion(case, search.scorer.fit))
        if not structure.has_link_test(case):
            ledger.skip("link", words.ONE_TERM)
        if not structure.has_volume(case.model):
            ledger.skip("exposure", words.NO_VOLUME)
    ledger.run("influential", lambda: residual_tests.influential(case))
    ledger.run("collinear", lambda: coefficients.collinear(case))
    return search


def _sides(case: Case, ledger: _Ledger) -> dict[str, Validation]:
    """A product's frequency and severity models, each on its own records."""
    parts = {}
    for name, side in sides_of(case.model).items():
        other = None
        if case.holdout is not None:
            frame = case.holdout.records.book.frame
            try:
                with unwarned():
                    other = explain(side, frame)
                    other = other if other.records.target is None else _with_outcomes(other, frame)
            except GlmpdpError:  # the holdout may lack the severity's own columns
                other = None
        period = case.period if case.period in side.records.book else None
        excluded = [*case.excluded, *case.model.records.roles]
        parts[name] = own = _validated(
            Case(at_home(side), other, case.thresholds, excluded, period), [], True
        )
        ledger.findings += [
            replace(f, part=name)
            for f in own.findings
            if f.severity != "note" or f.kind in OF_SIDES
        ]
        ledger.ran |= {k for k in OF_SIDES if own.checked.loc[k, "status"] != "skipped"}
        ledger.skipped |= {
            k: why for k, why in own.checked["reason"].items() if why and k in OF_SIDES
        }
    return parts


def _with_outcomes(side: Explainer, frame: pd.DataFrame) -> Explainer:
    """On the records that have its outcome, as only those with a claim have a severity."""
    records, family = side.records, side.model.family
    target = np.asarray(records.target)
    known = (
        np.isfinite(target)
        & (records.weights > 0)
        & (True if family is None else family.allows(target))
    )
    return side if known.all() else explain(side, frame.take(records.book.positions[known]))


def _refits(case: Case) -> Stability:
    if why := obstacle(case.model):
        raise Skipped(why)
    if case.period is None:
        raise Skipped(words.NO_PERIOD)
    if not [name for name in case.model.features if name != case.period]:
        raise Skipped(words.NO_CURVES)
    return stability(case.model, case.period)


def _unstable(case: Case, refits: Stability) -> list[Finding]:
    table = refits.table
    table = table[(table["p_value"] * len(table) < case.limits.significance) & ~table["stable"]]
    return [
        found(
            "unstable",
            name,
            coefficients.MEAN_SIZE * spread,
            words.UNSTABLE,
            period=case.period,
            spread=spread,
        )
        for name, spread in table["spread"].items()
    ]


def _reversals(case: Case) -> list[Finding]:
    if not case.directions:
        raise Skipped(words.NO_DIRECTIONS)
    table = reversals(case.model, case.directions, tolerance=case.limits.material).table
    return [
        found("reversal", name, row.pop("size"), words.REVERSAL, **row)
        for name, row in table[table["share"] >= case.limits.material].to_dict("index").items()
    ]


def _left_out(case: Case) -> list[Finding]:
    findings = []
    for one, sample in ((case.model, ""), (case.holdout, "of the holdout ")):
        reasons = {} if one is None else dict(one.records.left_out)
        if (
            one is not None
            and one.is_training
            and (lost := len(one.records.book.frame) - len(one.records) - sum(reasons.values()))
        ):
            reasons["the fit dropped them for a missing value"] = lost
        findings += [
            found("left_out", None, np.nan, words.LEFT_OUT, records=count, why=why, sample=sample)
            for why, count in reasons.items()
        ]
    return findings


def _diagnosis(case: Case, hidden: tuple[str, ...]) -> Diagnosis:
    model, used = case.model, case.unused.used
    names = [
        n for n in model.features if n in used and n not in hidden and not model.is_constant(n)
    ]
    if not names or not model.model.has_curves:
        raise Skipped(words.NO_CURVES)
    return diagnosed(model, {name: model.outline(name) for name in names}, {}, case.thresholds)


def _flags(diagnosis: Diagnosis) -> list[Finding]:
    return [
        Finding(kind, name, np.nan, verdict.sentence, say(words.CHECK_REMEDIES[kind]))
        for name, verdicts in diagnosis.verdicts.items()
        for kind, verdict in verdicts.items()
        if verdict.status == "flag"
    ]
