"""Telling columns that name records from columns that describe them."""

import re
from collections.abc import Iterable

import numpy as np

from glmpdp.data.column import determines
from glmpdp.data.distribution import Distribution
from glmpdp.data.records import Records

FEWEST = 30  # distinct values of an identifier
FEWEST_NUMBERS = 200  # fewer may be ages or powers in a table of cells
ROWS_EACH = 60  # at most, on average, for one holder: five years of monthly rows
EVEN = 0.08  # the greatest distance from an even spread, for numbers that were dealt at random
FIRST_WORD = re.compile(r"(id|Id|ID)(_|pol|[A-Z]|$)|ID[a-z]")
LAST_WORDS = {"id", "idpol", "policy", "pol", "holder", "customer", "client", "email", "ref", "key"}


def is_identifier(records: Records, name: str, others: Iterable[str] = ()) -> bool:
    """Whether a column's values name records. `others` are the columns that describe them."""
    distribution = records.distribution(name)
    column = distribution.column
    distinct, rows = len(column.values), len(column)
    if name == records.cluster_name and distinct >= FEWEST_NUMBERS:
        return True
    if distinct < FEWEST or rows > ROWS_EACH * distinct:
        return False
    if not column.categorical and (
        column.values.dtype.kind not in "if" or (distribution.numbers % 1).any()
    ):
        return False
    if _last_word(name) in LAST_WORDS or FIRST_WORD.match(str(name)):
        return True
    if not column.categorical:
        return distinct >= FEWEST_NUMBERS and _is_serial(distribution)
    if distinct >= rows / 2 and not records.are_cells:
        return True
    # A name fixes most of what is known of its holder. A postcode does not.
    fixed = [determines(column, records.column(other)) for other in others if other != name]
    return sum(fixed) > len(fixed) / 2 and distinct < rows


def words_of(name: str) -> list[str]:
    """The words of a column's name, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(name))]


def _last_word(name: str) -> str:
    words = [word for word in words_of(name) if word not in ("no", "nr", "num", "number")]
    return words[-1] if words else ""


def _is_serial(distribution: Distribution) -> bool:
    """Numbers that were counted off, or dealt evenly. Sums insured have a hump and a tail."""
    codes, numbers = distribution.column.codes, distribution.numbers
    along = (numbers - numbers[0]) / (numbers[-1] - numbers[0])
    is_even = np.abs(along - np.linspace(0, 1, len(along))).max() < EVEN
    in_order = (codes[1:] >= codes[:-1]).all()
    return bool(is_even and (in_order or len(numbers) > 0.999 * len(codes)))
