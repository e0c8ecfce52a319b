"""`suggest`: which term is the GLM missing?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.comparison.compare import compare
from glmpdp.errors import GlmpdpError, require_level
from glmpdp.evidence import Evidence
from glmpdp.explainer import Explainer
from glmpdp.readers.registry import carries_data
from glmpdp.refitting.eligibility import Unused, read_exclusions
from glmpdp.refitting.refit import fit_of
from glmpdp.refitting.search import Search
from glmpdp.results import Result
from glmpdp.text import counted, listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FACTOR = 3.0  # by which the new formula may move a price without a word of why
MARGIN = 0.85  # of that on the log scale, since other records may go further than these
COLUMNS = ["term", "features", "kind", "df", "statistic", "p_value", "significant"]


@dataclass(frozen=True, eq=False, repr=False)
class Suggestions(Result):
    """Terms to add, the best first. See `suggest`.

    Attributes
    ----------
    table : DataFrame
        `term` (formula text), `features`, `kind`, `df`, `statistic`, `p_value` and `significant`.
    formula : str
        The old formula with the significant terms.
    """

    formula: str
    tested: int
    passed_over: tuple[tuple[str, str], ...]  # what was not offered, and why
    screened: int  # pairs that had only a quick test
    far: int  # records whose price the new formula moves a long way
    far_term: str | None

    @property
    def title(self) -> str:
        return f"Suggested terms for {self.context.unit}"

    @property
    def labels(self) -> list[str]:
        """A short name for each row."""
        rows = zip(self.table["features"], self.table["kind"])
        return [
            " x ".join(names) if len(names) > 1 else f"{names[0]} ({kind})" for names, kind in rows
        ]

    def _shown(self) -> pd.DataFrame:
        shown = self.table[["df", "statistic", "p_value", "significant"]].set_axis(self.labels)
        return shown.head(int(shown["significant"].sum()) + 5)

    @property
    def notes(self) -> list[str]:
        found = int(self.table["significant"].sum())
        if not len(self.table):
            return ["There is nothing to try."]
        reasons: dict[str, list[str]] = {}
        for name, why in self.passed_over:
            reasons.setdefault(why, []).append(name)
        screened = f"{counted(self.screened, 'weaker pair')} had only a quick screening test."
        far = (
            f"The new formula moves the price of {counted(self.far)} by a factor near or over "
            f"{FACTOR:g}, mostly through {self.far_term}: the data puts that effect so high."
        )
        return [
            f"Score tests, each given the significant terms above it; p-values are adjusted for "
            f"{counted(self.tested, 'candidate')}.",
            *[screened] * bool(self.screened),
            *(f"Not offered: {listing(names, 8)}, since {why}." for why, names in reasons.items()),
            *[far] * bool(self.far),
            f"With the {counted(found, 'significant term')}: {self.formula}"
            if found
            else "No term is significant.",
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        from glmpdp.plots.rankings import bars

        shown = self._shown()
        marked = [f"{label} *" if yes else label for label, yes in shown["significant"].items()]
        return bars(shown[["statistic"]].set_axis(marked), "score statistic (* significant)", ax)


def suggest(
    fit: Any, challenger: Any = None, *, alpha: float = 0.05, exclude: Any = None
) -> Suggestions:
    """Find the terms that a formula lacks: new features, more flexible shapes and interactions.

    The best candidate is accepted if its score test is significant after a Bonferroni adjustment
    for the whole search, and the rest are tested again with it in the model. So one missing effect
    comes back once, in the simplest form that gets most of its gain.

    Parameters
    ----------
    fit
        A statsmodels formula fit, or an `Explainer` of one.
    challenger
        A model as `compare` takes it. Its strongest pairs, and the ranges where its curves leave
        the GLM's, add to the candidates.
    alpha
        The chance of any false suggestion.
    exclude
        Columns that must not be offered.

    Returns
    -------
    Suggestions

    Examples
    --------
    >>> import glmpdp as gp, statsmodels.formula.api as smf
    >>> book = gp.datasets.motor(20_000)[["nclaims", "expo", "fuel", "zone"]]
    >>> fit = smf.poisson("nclaims ~ fuel", book, exposure=book.expo).fit(disp=0)
    >>> gp.suggest(fit).table.features[0]
    ('zone',)
    """
    explainer = as_explainer(fit) if carries_data(fit) or isinstance(fit, Explainer) else None
    if explainer is None or explainer.model.formula is None or explainer.model.training is None:
        raise GlmpdpError(
            "suggest adds terms to a formula, so it needs one statsmodels formula fit. Pass that "
            "first, and any other model as challenger=."
        )
    require_level(alpha)
    excluded = read_exclusions(exclude, explainer.records.book.frame.columns)
    comparison = None
    if challenger is not None:
        comparison = compare({"fit": explainer, "challenger": challenger})
        excluded += [challenger] if isinstance(challenger, str) else []
    evidence = Evidence(explainer, "suggest")
    start = fit_of(evidence, "suggest").maximised()
    return suggestions(Search(evidence, start, Unused(explainer, excluded), comparison, alpha))


def suggestions(search: Search) -> Suggestions:
    steps = [step for step in search.steps if step.candidate.text]
    rows = [(step.candidate, step.test, True) for step in steps]
    rows += [(candidate, test, False) for candidate, test in search.rest if candidate.text]
    table = pd.DataFrame(
        [
            (c.text, c.features, c.kind, t.df, t.statistic, search.adjusted(c, t), yes)
            for c, t, yes in rows
        ],
        columns=COLUMNS,
    ).astype({"significant": bool})
    formula = " + ".join([str(search.explainer.model.formula), *(s.candidate.text for s in steps)])
    far, cause = 0, None
    if steps:
        with np.errstate(all="ignore"):
            moves = np.nan_to_num([np.log(step.after / step.before) for step in steps])
        beyond = np.abs(moves.sum(axis=0)) > np.log(FACTOR) * MARGIN
        far = int(beyond.sum())
        cause = (
            steps[int(np.abs(moves[:, beyond]).sum(axis=1).argmax())].candidate.text
            if far
            else None
        )
    return Suggestions(
        table,
        search.explainer.context,
        formula,
        search.tested,
        tuple(search.passed_over.items()),
        search.screened,
        far,
        cause,
    )
