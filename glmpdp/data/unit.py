"""What a prediction measures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Unit:
    """As in "nclaims per expo" or "P(lapse = 1)"."""

    response: str | None = None
    event: Any = None  # the level whose probability is predicted
    per: str | None = None  # the exposure, where predictions are rates
    has_offset: bool = False  # whether each record keeps an offset of its own

    def words(self, names: Mapping[Any, str]) -> str:
        """With the names that readers know in place of those of the columns."""
        response = names.get(self.response, self.response)
        text = str(response or "prediction")
        if self.event is not None:
            text = f"P({response or 'class'} = {self.event})"
        if self.per is not None:
            text += f" per {names.get(self.per, self.per)}"
        return text + ", with each record's offset" * self.has_offset

    def __str__(self) -> str:
        return self.words({})
