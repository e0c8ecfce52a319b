"""Forward selection among the terms that a formula lacks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from glmpdp.comparison.compare import Comparison
from glmpdp.data.column import is_number
from glmpdp.data.identifiers import is_identifier
from glmpdp.data.rows import Array, spans
from glmpdp.evidence import Evidence
from glmpdp.progress import progress
from glmpdp.refitting.candidates import (
    MAX_COLUMNS,
    Candidate,
    bends,
    cell,
    crossings,
    entries,
    has_cells,
    single_bends,
)
from glmpdp.refitting.eligibility import Unused
from glmpdp.refitting.forms import Writer
from glmpdp.refitting.refit import Fit
from glmpdp.refitting.score_test import Scorer, Test
from glmpdp.structure.estimability import whitener
from glmpdp.structure.likelihood import gram

Ranked = list[tuple[Candidate, Test]]
MAX_TERMS = 15
PROPOSED = 8  # of the challenger's pairs and gaps
MAX_PAIRS = 66  # that are tested in full: all the pairs of twelve features
CHANCE_GAIN = 2  # for each coefficient, as in AIC
LEFT_OVER = 10  # of a chi-squared, that one level may leave to the others
MOST_OF = 0.8  # of the best form's gain, which a simpler form must get to be preferred
FURTHEST = np.log(2.5)  # that a term may move one record's price, unless it moves many as far


@dataclass(frozen=True, eq=False)
class Step:
    """An accepted term, with the predictions before and after it."""

    candidate: Candidate
    test: Test
    before: Array
    after: Array
    params: Array  # of its own columns


class Search:
    """Accept the best candidate while it is significant, and test the rest again with it in."""

    def __init__(
        self,
        evidence: Evidence,
        fit: Fit,
        unused: Unused,
        comparison: Comparison | None,
        alpha: float,
        extra: Sequence[Candidate] = (),
    ) -> None:
        self.explainer, self.alpha = evidence.explainer, alpha
        self.scorer = Scorer(evidence, fit)
        self.writer = Writer(self.explainer, fit.likelihood, self.scorer.noise.least_information)
        self.passed_over = dict(unused.reasons)
        self.screened = 0  # pairs that had only the quick test
        self.own = [name for name in unused.used if self._can_grow(name, unused)]
        self.steps: list[Step] = []
        self._useful: set[Candidate] = set()
        self._tried: set[Candidate] = set()
        pool = [*extra, *self._candidates(unused, comparison)]
        ranked = self._tested(pool)
        self.pool = [candidate for candidate in pool if candidate in self._useful]
        self.tested = sum(1 + has_cells(c) * c.width for c in self.pool) + self.screened
        chosen, ranked = self._choice(ranked)
        for _ in progress(range(MAX_TERMS), MAX_TERMS, "score tests"):
            if chosen is None:
                break
            self._accept(*chosen)
            # Try those that were promising first; all are tested again before the search ends.
            hopeful = {c.features for c, test in ranked if self.adjusted(c, test) < 1}
            hopeful |= {c.features for c in self.pool if c not in self._tried}
            chosen, ranked = self._choice(
                self._tested([c for c in self.pool if c.features in hopeful])
            )
            if chosen is None:
                chosen, ranked = self._choice(self._tested(self.pool))
        best: dict[tuple[str, ...], tuple[Candidate, Test]] = {}
        for candidate, test in ranked:
            earlier = best.get(candidate.features)
            if earlier is None or (earlier[0].is_cell and not candidate.is_cell):
                best[candidate.features] = candidate, test
        self.rest = sorted(best.values(), key=lambda pair: -pair[1].z)

    def _can_grow(self, name: str, unused: Unused) -> bool:
        explainer, records = self.explainer, self.explainer.records
        column = records.column(name)
        if name in explainer.controls or name in unused.excluded or name in records.roles:
            return False
        if records.distribution(name).is_constant or column.missing.any():
            return False
        is_row_number = len(column.values) == len(column) and is_identifier(records, name)
        return (is_number(column) or column.categorical) and not is_row_number

    def _candidates(self, unused: Unused, comparison: Comparison | None) -> list[Candidate]:
        writer, found = self.writer, list[Candidate]()
        curved: list[set[str]] = []
        ranges: dict[str, list[Any]] = {}
        if comparison is not None:
            pairs = comparison.interactions()
            strengths = pairs.table.iloc[:, :-1].max(axis=1)
            curved = [set(p) for p, s in zip(pairs.pairs, strengths) if s > 0][:PROPOSED]
            gaps = comparison.gaps.head(PROPOSED)
            ranges = {name: [row["start"], row["stop"]] for name, row in gaps.iterrows()}
        for name in self.own:
            found += bends(writer, name, ranges.get(name, ()))
        for name in unused.open:
            column = writer.records.column(name)
            if column.categorical and len(column.values) > MAX_COLUMNS:
                self.passed_over[name] = f"it would add over {MAX_COLUMNS} columns"
            elif why := unused.obstacle(name):
                self.passed_over[name] = why
            else:
                found += entries(writer, name)
        pairs_of = self._promising(list(combinations(self.own, 2)), curved)
        return found + [c for a, b in pairs_of for c in crossings(writer, a, b, {a, b} in curved)]

    def _promising(
        self, pairs: list[tuple[str, str]], wanted: list[set[str]]
    ) -> list[tuple[str, str]]:
        """Of many pairs, those with the largest scores for the products of their columns."""
        if len(pairs) <= MAX_PAIRS:
            return pairs
        own, design = self.scorer.fit.likelihood, self.scorer.design
        parts = {name: self.writer.forms(name)[0] for name in self.own}
        parts = {name: part for name, part in parts.items() if part.width <= MAX_COLUMNS // 2}
        chunks = spans(len(own.eta), 8192)

        def block(rows: slice) -> Array:
            return np.concatenate([design.block([part], rows) for part in parts.values()])

        centre = sum(block(rows) @ own.information[rows] for rows in chunks) / own.information.sum()
        scores, variances = 0.0, 0.0
        for rows in chunks:
            centred = (block(rows) - centre[:, None]).astype(np.float32)
            scores += (centred * own.scores[rows].astype(np.float32)) @ centred.T
            squares = centred**2 * np.sqrt(own.information[rows], dtype=np.float32)
            variances += squares @ squares.T
        with np.errstate(all="ignore"):
            each = np.nan_to_num(np.square(scores) / variances / self.scorer.noise.pooled) - 1
        widths = np.array([part.width for part in parts.values()])
        starts = np.cumsum(widths) - widths
        excess = np.add.reduceat(np.add.reduceat(each, starts, 0), starts, 1) / np.sqrt(
            np.outer(widths, widths)
        )
        at = {name: k for k, name in enumerate(parts)}
        ranked = sorted(
            (pair for pair in pairs if {*pair} <= at.keys()),
            key=lambda pair: ({*pair} not in wanted, -excess[at[pair[0]], at[pair[1]]]),
        )
        self.screened += max(len(ranked) - MAX_PAIRS, 0)
        return ranked[:MAX_PAIRS]

    def _tested(self, candidates: list[Candidate]) -> Ranked:
        """The forms that could be filed and add anything to the model, the strongest first."""
        found, self._useful = [], set()
        self._tried |= {*candidates}
        for candidate, test in zip(candidates, self.scorer.tests(candidates) if candidates else []):
            if test.df:
                self._useful.add(candidate)
                found += [(candidate, test)] * (candidate.usable is None)
                best = int(np.argmax(test.singles))
                if has_cells(candidate) and (single := cell(self.writer, candidate, best)):
                    found.append((single, self.scorer.noise.test(test.singles[best], 1)))
        return sorted(found, key=lambda pair: -pair[1].z)

    def adjusted(self, candidate: Candidate, test: Test) -> float:
        """The p-value after allowing for the search, which a test of the link is not part of."""
        return min(test.p_value * (self.tested if candidate.values is None else 1), 1.0)

    def _accept(self, candidate: Candidate, test: Test) -> None:
        before = self.scorer.fit.likelihood.mean
        self.scorer.accept(candidate)
        fit = self.scorer.fit
        self.steps.append(
            Step(candidate, test, before, fit.likelihood.mean, fit.params[-candidate.width :])
        )
        effect = candidate.features, candidate.kind
        self.pool = [
            c
            for c in self.pool
            if (c.features, c.kind) != effect or (candidate.is_cell and has_cells(c))
        ]
        self._add_partners(candidate)

    def _add_partners(self, candidate: Candidate) -> None:
        """A new feature may interact, now that it has its main effect."""
        name, part = next(iter(candidate.features), None), candidate.parts[0]
        if (
            candidate.kind == "feature"
            and name is not None
            and name not in self.own
            and not candidate.is_cell
        ):
            self.writer.mains[name] = [part.factor] if part.coding is not None else []
            pairs = [(other, name) for other in self.own[: MAX_PAIRS // 2]]
            new = [c for pair in pairs for c in crossings(self.writer, *pair, curved=False)]
            self.own.append(name)
            self.pool += new
            self.tested += sum(1 + has_cells(c) * c.width for c in new)

    def _choice(self, ranked: Ranked) -> tuple[tuple[Candidate, Test] | None, Ranked]:
        """The best effect, in its simplest form that gets most of the gain with bounded tails."""
        ranked = list(ranked)
        passing = [pair for pair in ranked if self.adjusted(*pair) < self.alpha]
        if passing and passing[0][0].kind == "link" and self._terms_do_better(passing[0], ranked):
            passing.append(passing.pop(0))
        for effect in dict.fromkeys((c.features, c.kind) for c, _ in passing):
            forms = []
            options = [p for p in passing if (p[0].features, p[0].kind) == effect]
            simpler = single_bends(self.writer, effect[0][0]) if effect[1] == "shape" else []
            tests = zip(simpler, self.scorer.tests(simpler) if simpler else [])
            for pair in options + sorted((p for p in tests if p[1].df), key=lambda p: -p[1].z)[:1]:
                test, step = self.scorer.confirmed(*pair)
                if pair in options:
                    ranked[ranked.index(pair)] = pair[0], test
                if self.adjusted(pair[0], test) < self.alpha:
                    forms.append((pair[0], test, self._is_bounded(step)))
            forms = [form for form in forms if form[2]] or [f for f in forms if f[1].df == 1]
            if forms:
                most = max(test.statistic - test.df for _, test, _ in forms)
                good = [(c, t) for c, t, _ in forms if t.statistic - t.df >= MOST_OF * most]
                # One level will not do where the others would at once be asked for as well.
                whole = [(c, t) for c, t in good if not c.is_cell or most - t.statistic < LEFT_OVER]
                return min(whole or good, key=lambda pair: (pair[1].df, -pair[1].z)), ranked
        return None, sorted(ranked, key=lambda pair: -pair[1].z)

    def _terms_do_better(self, link: tuple[Candidate, Test], ranked: Ranked) -> bool:
        """One missing term, or two together, can look like a wrong link."""
        best: dict[tuple[str, ...], tuple[Candidate, Test]] = {}
        for pair in (pair for pair in ranked if pair[0].text):
            best.setdefault(pair[0].features, pair)
        two = list(best.values())[:2]
        if (
            not two
            or two[0][1].gain > MOST_OF * link[1].gain + two[0][1].df * self.scorer.noise.pooled
        ):
            return bool(two)
        own = self.scorer.fit.likelihood
        steps = np.column_stack([self.scorer.confirmed(*pair)[1] for pair in two])
        gain = np.sum((own.scores @ steps @ whitener(gram(steps, own.information))) ** 2)
        chance = CHANCE_GAIN * sum(test.df for _, test in two) * self.scorer.noise.pooled
        return bool(gain - chance > link[1].gain)

    def _is_bounded(self, step: Array) -> bool:
        own = self.scorer.fit.likelihood
        size = np.abs(step[own.used])
        if own.link.onto is None or own.link.name == "identity":
            return True
        return bool(size.max() <= max(FURTHEST, 1.5 * np.quantile(size, 0.995)))
