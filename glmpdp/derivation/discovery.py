"""Finding which of a model's columns belong together, so that they move together."""

from collections.abc import Sequence

import pandas as pd

from glmpdp.data.book import Book
from glmpdp.data.column import Column, determines, encode
from glmpdp.derivation.dependence import dependences
from glmpdp.derivation.derived import Derivation, Derived
from glmpdp.derivation.one_hot import one_hots
from glmpdp.derivation.rules import Rule, learn


def discovered(
    teacher: Book,
    frame: pd.DataFrame,
    inputs: Sequence[str],
    companions: Sequence[str],
    stated: Derived,
) -> tuple[Derived, pd.DataFrame]:
    """The rules for `inputs`, and `frame` with any feature that only one-hot columns spelt.

    `teacher` holds the records that show the rules: the training data, where it is known.
    `companions` are the features of models that this one is multiplied by or compared with.
    """
    found = Derived(stated)
    free = [name for name in stated.raw(inputs) if name in teacher]
    sources = {name for derivation in stated.values() for name in derivation.sources}
    movable = [name for name in free if name not in sources]
    columns = list(dict.fromkeys([*frame.columns, *teacher.frame.columns]))
    for group in one_hots(teacher, movable, columns):
        frame = group.with_source(frame)
        for derivation in group.derivations(frame):
            found[derivation.name] = derivation
        sources.add(group.source)
    movable = [name for name in movable if name not in found and name not in sources]
    names = list(dict.fromkeys([*found.raw(free), *companions]))
    wanted = [name for name in names if name not in sources or name in companions]
    book = teacher if all(name in teacher for name in wanted) else Book(frame)
    book.declare(teacher.categorical)
    pairs = dependences(book, [name for name in names if name in book and name not in found])
    pairs = [pair for pair in pairs if pair[::-1] not in pairs or _is_made_from(book, *pair)]
    made = {name for name, _ in pairs if name in movable or name not in free}
    for name, source in pairs:
        if name in movable and name not in found and source not in made and source in frame:
            rule = _rule(book, frame, name, source)
            if rule is not None:
                found[name] = _derivation(name, source, rule, frame)
    return found, frame


def _learnt(source: Column, column: Column) -> Rule:
    return learn(source, column.values[column.codes[source.holders]])


def _is_made_from(book: Book, name: str, source: str) -> bool:
    """Of two columns that determine each other, whether `source` is the more likely original."""

    def rank(raw: str, made: str) -> tuple[float, ...]:
        column = book.column(raw)
        return (
            str(raw).lower() not in str(made).lower(),
            _learnt(column, book.column(made)).constants,
            column.values.dtype.kind == "f",
            len(str(raw)),
        )

    return (*rank(source, name), str(source)) < (*rank(name, source), str(name))


def _rule(book: Book, frame: pd.DataFrame, name: str, source: str) -> Rule | None:
    """None where new data breaks the rule, or needs it at values where it is only a guess."""
    taught = [book.column(n) for n in (source, name)]
    if name not in frame.columns:
        rule = _learnt(*taught)
        is_seen = frame[source].isin(taught[0].values).all()
        return rule if rule.is_exact or is_seen else None
    if book.frame is not frame:
        known = frame[[source, name]].dropna().drop_duplicates()
        taught = [
            encode(
                pd.concat(
                    [c.take(taught[0].holders).series().astype(object), known[n].astype(object)]
                ),
                c.categorical,
            )
            for c, n in zip(taught, (source, name))
        ]
    return _learnt(*taught) if determines(*taught) else None


def _derivation(name: str, source: str, rule: Rule, frame: pd.DataFrame) -> Derivation:
    dtypes = {source: frame[source].dtype}
    return Derivation(name, (source,), lambda columns: rule.apply(columns[source]), dtypes, True)
