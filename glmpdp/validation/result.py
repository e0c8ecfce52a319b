"""The result of `validate`: its findings, and how they are printed."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.checks.diagnosis import Diagnosis
from glmpdp.comparison.compare import Comparison
from glmpdp.explainer import Explainer
from glmpdp.refitting.stability import Stability
from glmpdp.refitting.suggest import Suggestions
from glmpdp.results import WIDTH, Result
from glmpdp.text import counted, listing, percent
from glmpdp.thresholds import Thresholds
from glmpdp.validation.chart import feature_chart
from glmpdp.validation.finding import Finding
from glmpdp.wording.findings import TITLES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COLUMNS = ["kind", "severity", "feature", "size", "message", "remedy", "term", "symptoms", "part"]


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Result):
    """What is wrong with a model, worst first. See `validate`.

    Attributes
    ----------
    table : DataFrame
        A row for each finding: `kind`, `severity`, `feature`, `size` (the share of total expected
        at stake), `message` and `remedy`; `term`, the formula text of a missing term; `symptoms`,
        the messages that it explains; and `part`, the side of a product.
    checked : DataFrame
        By kind: `status` ("pass", "found" or "skipped") and the `reason` for skipping.
    passed : bool
        True with no fault and no concern.
    suggestions, stability, diagnosis
        The results behind the findings, where there are any.
    """

    checked: pd.DataFrame
    findings: tuple[Finding, ...]
    model: Explainer
    holdout: Explainer | None
    thresholds: Thresholds
    diagnosis: Diagnosis | None
    suggestions: Suggestions | None
    stability: Stability | None
    comparisons: tuple[Comparison, ...]
    current: Any
    parts: Mapping[str, Validation]  # the two sides of a product
    hidden: tuple[str, ...]  # features that identify records
    warnings: tuple[str, ...]

    def of_severity(self, *severities: str) -> list[Finding]:
        return [one for one in self.findings if one.severity in severities]

    @property
    def passed(self) -> bool:
        return not self.of_severity("fault", "concern")

    @property
    def title(self) -> str:
        return f"Validation of {self.context.unit}"

    @property
    def verdict(self) -> str:
        faults, concerns = (len(self.of_severity(one)) for one in ("fault", "concern"))
        if self.passed:
            return "Passed: no fault and no concern."
        found = [counted(faults, "fault")] * bool(faults) + [counted(concerns, "concern")] * bool(
            concerns
        )
        return f"Not passed: {listing(found)}."

    def _lines(self) -> list[tuple[int, str]]:
        """Each with its depth."""
        lines = []
        for k, one in enumerate(self.of_severity("fault", "concern"), 1):
            size = "" if np.isnan(one.size) else f", {percent(one.size)} at stake"
            lines += [(0, f"{k}. [{one.severity}: {one.kind}{size}]"), (1, one.words())]
            lines += [(1, f"Symptom: {symptom.words()}") for symptom in one.symptoms]
            lines += [(1, f"Remedy: {one.remedy}" + (f" Try: {one.term}" if one.term else ""))]
        notes: dict[str, list[Finding]] = {}
        for one in self.of_severity("note"):
            notes.setdefault(one.kind, []).append(one)
        lines += [(0, "Notes (in full in .table):")] * bool(notes)
        for kind, found in notes.items():
            names = dict.fromkeys(" x ".join(map(str, one.features)) for one in found)
            text = " ".join(one.words() for one in found)
            lines.append(
                (
                    1,
                    f"[{kind}] "
                    + (f"{TITLES[kind]}: {listing(names, 12)}." if all(names) else text),
                )
            )
        lines += [(0, "Warnings:")] * bool(self.warnings) + [(1, text) for text in self.warnings]
        status = self.checked["status"].value_counts()
        counts = ", ".join(f"{status.get(key, 0)} {key}" for key in ("pass", "found", "skipped"))
        return [*lines, (0, f"Checks: {counts} (see .checked).")]

    def __str__(self) -> str:
        lines = [
            textwrap.fill(
                text, WIDTH, initial_indent="   " * depth, subsequent_indent="   " * depth
            )
            if depth
            else f"\n{text}"
            for depth, text in self._lines()
        ]
        new = "" if self.holdout is None else f" Holdout: {counted(len(self.holdout.records))}."
        first, *rest = str(self.context).split("\n")
        return "\n".join([self.title, first + new, *rest, "", self.verdict, *lines])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        table = self.table.iloc[:, :6].to_html(na_rep="-", float_format=percent, border=0)
        head = f"<b>{escape(self.title)}</b><br>{escape(str(self.context))}<br>{self.verdict}"
        return f"<p>{head}</p>{table}"

    def plot(self, ax: Any = None, *, feature: str | None = None) -> Axes | Figure:
        """The findings by size; or one column's actual, expected and effect on each sample."""
        from glmpdp.plots.rankings import bars

        if feature is not None:
            return feature_chart(self.model, self.holdout, feature, ax)
        sized = [one for one in self.of_severity("fault", "concern") if not np.isnan(one.size)]
        labels = [" ".join([one.kind, *map(str, one.features)]) for one in sized]
        table = pd.DataFrame({"size": [100 * one.size for one in sized]}, labels, dtype=float)
        return bars(table, "% of total expected at stake", ax)


def tabulated(findings: list[Finding]) -> pd.DataFrame:
    rows = [
        (
            f.kind,
            f.severity,
            f.feature,
            f.size,
            f.words(),
            str(f.remedy),
            f.term,
            tuple(s.words() for s in f.symptoms),
            f.part,
        )
        for f in findings
    ]
    return pd.DataFrame(rows, columns=COLUMNS, dtype=object).astype({"size": float})
