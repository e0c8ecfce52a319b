"""`suggest`: which term is the GLM missing?"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.comparison.compare import Comparison, compare
from glmpdp.errors import GlmpdpError, require_level
from glmpdp.explainer import Explainer
from glmpdp.progress import progress
from glmpdp.readers.registry import is_statsmodels
from glmpdp.refitting.candidates import MAX_COLUMNS, Candidate, Writer, bends, crossings, entries
from glmpdp.refitting.eligibility import objection
from glmpdp.refitting.score_test import Scorer, Test
from glmpdp.results import Result
from glmpdp.text import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Ranked = list[tuple[Candidate, Test]]
MAX_TERMS = 15
PROPOSED = 8  # of the challenger's pairs and gaps
COLUMNS = ["term", "features", "kind", "df", "statistic", "p_value", "significant"]


@dataclass(frozen=True, eq=False, repr=False)
class Suggestions(Result):
    """Terms to add, the best first. See `suggest`."""

    formula: str
    tested: int
    passed_over: tuple[tuple[str, str], ...]  # what was not offered, and why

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
            return ["There is nothing to try. New features are offered only by a challenger=."]
        return [
            f"Score tests, each given the significant terms above it; p-values are adjusted for "
            f"{counted(self.tested, 'candidate')}.",
            *(f"Not offered: {name}, since {why}." for name, why in self.passed_over),
            f"With the {counted(found, 'significant term')}: {self.formula}"
            if found
            else "No term is significant.",
        ]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from glmpdp.plots.rankings import bars

        shown = self._shown()
        marked = [f"{label} *" if yes else label for label, yes in shown["significant"].items()]
        return bars(shown[["statistic"]].set_axis(marked), "score statistic (* significant)", ax)


def suggest(fit: Any, challenger: Any = None, *, alpha: float = 0.05) -> Suggestions:
    """Rank interactions, more flexible shapes and new features by score tests against the fit.

    The best candidate is accepted if it is significant at `alpha` after a Bonferroni adjustment
    for the whole search, and the rest are tested again with it in the model. So one missing
    effect comes back once, not once for each candidate that resembles it.

    Parameters
    ----------
    challenger
        A model as `compare` takes it. Its features, its strongest pairs and the ranges where its
        curves leave the GLM's add to the candidates.
    """
    explainer = as_explainer(fit) if is_statsmodels(fit) or isinstance(fit, Explainer) else None
    if explainer is None or explainer.model.formula is None or explainer.model.training is None:
        raise GlmpdpError(
            "suggest adds terms to a formula, so it needs one statsmodels formula fit. Pass that "
            "first, and any other model as challenger=."
        )
    require_level(alpha)
    if challenger is None:
        return suggestions(explainer, None, alpha)
    comparison = compare({"fit": explainer, "challenger": challenger})
    return suggestions(replace(comparison.models["fit"], label=explainer.label), comparison, alpha)


def suggestions(
    explainer: Explainer, comparison: Comparison | None, alpha: float = 0.05
) -> Suggestions:
    candidates, passed_over = _candidates(explainer, comparison)
    rows, ranked, tested = _search(Scorer(explainer), candidates, alpha)
    table = pd.DataFrame(
        [
            (
                c.text,
                c.features,
                c.kind,
                t.df,
                t.statistic,
                min(t.p_value * tested, 1.0),
                k < len(rows),
            )
            for k, (c, t) in enumerate(rows + ranked)
        ],
        columns=COLUMNS,
    ).astype({"significant": bool})
    formula = " + ".join([str(explainer.model.formula), *(candidate.text for candidate, _ in rows)])
    return Suggestions(table, explainer.context, formula, tested, tuple(passed_over.items()))


def _search(
    scorer: Scorer, candidates: list[Candidate], alpha: float
) -> tuple[Ranked, Ranked, int]:
    """Forward selection: the effects accepted, the rest, and the number of forms searched."""
    tests = _tested(scorer, candidates)
    candidates, tested = [candidate for candidate, _ in tests], len(tests)
    accepted: Ranked = []

    def passes(tests: Ranked) -> bool:
        return bool(tests) and tests[0][1].p_value * tested < alpha

    for _ in progress(range(MAX_TERMS), MAX_TERMS, "score tests"):
        if not passes(tests):
            break
        accepted.append(tests[0])
        scorer.accept(tests[0][0])
        candidates = [c for c in candidates if c.features != tests[0][0].features]
        # Try those that were promising first; all are tested again before the search ends.
        promising = [c for c, test in tests if c in candidates and test.p_value * tested < 1]
        tests = _tested(scorer, promising)
        if not passes(tests) or len(accepted) == MAX_TERMS:
            tests = _tested(scorer, candidates)
    best: dict[tuple[str, ...], tuple[Candidate, Test]] = {}
    for candidate, test in tests:
        best.setdefault(candidate.features, (candidate, test))
    return accepted, list(best.values()), tested


def _tested(scorer: Scorer, candidates: list[Candidate]) -> Ranked:
    """The candidates that add anything to the model, the strongest first."""
    tests = zip(candidates, scorer.tests(candidates) if candidates else [])
    return sorted((pair for pair in tests if pair[1].df), key=lambda pair: -pair[1].z)


def _candidates(
    explainer: Explainer, comparison: Comparison | None
) -> tuple[list[Candidate], dict[str, str]]:
    records, writer, training = explainer.records, Writer(explainer), explainer.model.training
    assert training is not None
    passed_over: dict[str, str] = {}
    own = [name for name in explainer.model.inputs if not records.distribution(name).is_constant]
    own = [
        n for n in own if not records.column(n).missing.any() and n not in training.response_columns
    ]
    own = [name for name in own if writer.is_number(name) or records.column(name).categorical]
    own = [name for name in own if not _is_row_number(explainer, name)]
    new: list[str] = []
    curved: list[tuple[str, str]] = []
    ranges: dict[str, list[Any]] = {}
    if comparison is not None:
        offered = dict.fromkeys(name for one in comparison.models.values() for name in one.features)
        for name in filter(records.book.__contains__, offered):
            if name not in explainer.model.inputs and not records.distribution(name).is_constant:
                if why := objection(records, name, training.response_columns):
                    passed_over[name] = why
                else:
                    new.append(name)
        pairs = comparison.interactions()
        curved = [p for p, s in zip(pairs.pairs, pairs.table.iloc[:, :-1].max(axis=1)) if s > 0][
            :PROPOSED
        ]
        ranges = {
            name: [row["start"], row["stop"]]
            for name, row in comparison.gaps.head(PROPOSED).iterrows()
        }
    found = [candidate for name in own for candidate in bends(writer, name, ranges.get(name, ()))]
    found += [candidate for name in new for candidate in entries(writer, name)]
    found += [
        candidate
        for candidate in crossings(writer, own + new, curved)
        if {*candidate.features} <= {*own} or {*candidate.features} in map(set, curved)
    ]
    for candidate in found:
        if candidate.width > MAX_COLUMNS:
            passed_over[" x ".join(candidate.features)] = f"it would add over {MAX_COLUMNS} columns"
    return [candidate for candidate in found if candidate.width <= MAX_COLUMNS], passed_over


def _is_row_number(explainer: Explainer, name: str) -> bool:
    distribution = explainer.records.distribution(name)
    return distribution.is_identifier and len(distribution.column.values) == len(
        distribution.column
    )
