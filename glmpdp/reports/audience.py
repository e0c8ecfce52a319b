"""A validation as its readers see it: their names for things, and nothing that is code."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from glmpdp.explainer import Explainer
from glmpdp.reports.pack import Item
from glmpdp.structure.terms import Factor, factors_of
from glmpdp.validation.finding import Finding
from glmpdp.validation.result import Validation
from glmpdp.wording.findings import TITLES

CODE = re.compile(r"\w=|\w\(|`|\.predict")
SPOILING = ("not_converged", "zero_priced")  # the faults with which a deviance means nothing


@dataclass(frozen=True, eq=False)
class Audience:
    found: Validation
    names: Mapping[Any, str]

    @property
    def model(self) -> Explainer:
        return self.found.model

    def name(self, column: Any) -> str:
        return str(self.names.get(column, column))

    @property
    def unit(self) -> str:
        return self.model.measure.words(self.names)

    @property
    def weight(self) -> str:
        return " x ".join(map(self.name, self.model.records.weight_names)) or "records"

    @cached_property
    def samples(self) -> dict[str, Explainer]:
        """Those that have outcomes, by the title of their column."""
        model, holdout = self.model, self.found.holdout
        is_fitted = (model.model.parts or [model.model])[0].training is not None
        found = {"Training" if is_fitted or holdout else "Book": model, "Holdout": holdout}
        return {k: one for k, one in found.items() if one and one.records.target is not None}

    @property
    def is_spoilt(self) -> bool:
        return any(finding.kind in SPOILING for finding in self.found.findings)

    def named(self, result: Any) -> Any:
        """A result whose plots use these names."""
        changes = {"context": replace(result.context, names=self.names)}
        if hasattr(result, "partials"):
            changes["partials"] = tuple(map(self.named, result.partials))
        return replace(result, **changes)

    def item(self, finding: Finding) -> Item:
        message, symptoms = finding.words(self.names), finding.symptoms
        if secret := {*finding.features} & {*self.found.hidden}:
            message = f"It concerns {self.name(secret.pop())}, whose values identify records."
            symptoms = ()
        elif finding.kind in ("additive", "proportional"):
            message = (
                f"The fitted model does not score {self.name(finding.feature)} on new records as "
                "its terms say that it should."
            )
        return Item(
            finding.severity,
            TITLES[finding.kind],
            finding.size,
            re.sub(r" Show the [^.]*\.$", "", message),
            finding.remedy.words(self.names),
            tuple(one.words(self.names) for one in symptoms),
        )

    def plain(self, warning: str) -> str:
        """A warning without its advice to programmers, and without any record's name."""
        if secret := [name for name in self.found.hidden if str(name) in warning]:
            return f"A warning concerned {self.name(secret[0])}, whose values identify records."
        first, *rest = re.split(r"(?<=[.?]) (?=[A-Z])", warning)
        text = " ".join([first, *(sentence for sentence in rest if not CODE.search(sentence))])
        if not self.names:
            return text
        columns = "|".join(
            re.escape(str(name)) for name in sorted(self.names, key=str, reverse=True)
        )
        known = {str(column): name for column, name in self.names.items()}
        return re.sub(rf"(?<!\w)({columns})(?= =| missing|')", lambda found: known[found[1]], text)

    def factor(self, factor: Factor) -> str:
        names = " and ".join(map(self.name, factor.sources))
        if factor.is_column:
            return names
        if factor.code in self.model.derived:
            return f"{names} ({self.name(factor.code)})"
        if factor.levels is not None:
            return f"{names} (bands)"
        forms = {"log": "log", r"\*\* ?2\b": "squared", "minimum|maximum|clip": "capped"}
        form = next((word for code, word in forms.items() if re.search(code, factor.code)), None)
        return f"{names} ({'curve' if factor.width > 1 else form or 'transformed'})"

    def term(self, label: str) -> str:
        """A term or a coefficient, as in "Age (curve) 2 x Sex: male"."""
        words = {f.code: self.factor(f) for f in factors_of(self.model.terms or ())}
        codes = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        pattern = rf"({codes})(?:\[(?:[TSDH]\.)?(.*?)\])?(?::(?={codes})|$)"
        banded = re.sub(r"Interval\((\S+), (\S+), closed='\w+'\)", r"\1 to \2", label)
        parts = re.findall(pattern, banded) if words else []
        is_curve = {f.code for f in factors_of(self.model.terms or ()) if f.levels is None}
        texts = [
            words[code]
            + (
                ""
                if not level
                else f" {int(level) + 1}"
                if code in is_curve and level.isdigit()
                else f": {level}"
            )
            for code, level in parts
        ]
        return (
            " \N{MULTIPLICATION SIGN} ".join(texts)
            if label not in ("Intercept", "const") and texts
            else label
        )
