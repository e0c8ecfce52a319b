"""A template with its facts, put into words only when it is shown."""

from collections.abc import Mapping
from dataclasses import dataclass
from string import Formatter
from typing import Any

from glmpdp.data.unit import Unit
from glmpdp.text import counted, listing, percent, show

Names = Mapping[Any, str]  # the words that readers know, by column


@dataclass(frozen=True, eq=False)
class Sentence:
    """A field's format says what its fact is.

    `name` and `names`: columns. `%`: a share. `list`: values. `n:claim`: a count of claims.
    `total`: an amount, in whole numbers. A digit: a figure, to so many significant digits.
    """

    template: str
    facts: Mapping[str, Any]

    def words(self, names: Names | None = None) -> str:
        return _Writer(names or {}).vformat(self.template, (), self.facts)

    def __str__(self) -> str:
        return self.words()


def say(template: str, /, **facts: Any) -> Sentence:
    return Sentence(template, facts)


def together(*sentences: Sentence | None, between: str = " ") -> Sentence:
    parts = {f"s{k}": one for k, one in enumerate(sentences) if one is not None}
    return Sentence(between.join(f"{{{key}}}" for key in parts), parts)


class _Writer(Formatter):
    def __init__(self, names: Names) -> None:
        self.names = names

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, Sentence | Unit):
            return value.words(self.names)
        match format_spec.split(":"):
            case ["name"]:
                return str(self.names.get(value, value))
            case ["names"]:
                return listing((str(self.names.get(name, name)) for name in value), 8)
            case ["list"]:
                return listing(v.words(self.names) if isinstance(v, Sentence) else v for v in value)
            case ["%"]:
                return percent(value)
            case ["n", noun]:
                return counted(round(value), noun)
            case ["total"]:
                return f"{value:,.0f}" if abs(value) >= 10 else show(float(value), 2)
        return show(value, int(format_spec or 4))
