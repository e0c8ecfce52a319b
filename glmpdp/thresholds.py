"""What counts as material. docs/checks.md gives the method behind each number."""

from dataclasses import dataclass, fields
from numbers import Real

from glmpdp.errors import GlmpdpError


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """The limits past which `check` raises a flag, and `validate` a concern.

    Attributes
    ----------
    material
        Effects smaller than this part of the mean prediction are never flagged, and a concern must
        put this share of total expected at stake.
    price_change
        A price that would move by less than this is not counted as at stake.
    significance
        The chance that one of `validate`'s tests, with its whole search, raises a false concern.
    interaction
        The part of the ICE curves' movement, on the link scale, that they do not share.
    cancellation
        The PDP is too flat when it shows less than this part of its ICE curves' movement.
    average_record
        The gap between the average record's curve and the PDP, as a part of the PDP.
    extrapolation
        A grid value is extrapolated when this share of the weight is unsupported there.
    thin_density, thin_share
        A stretch is thin when its density is under `thin_density` of the middle's and it holds
        less than `thin_share` of the weight.
    level_records, level_share
        A level is thin with fewer records than this, or with a smaller share of the weight.
    """

    material: float = 0.01
    price_change: float = 0.05
    significance: float = 0.003
    interaction: float = 0.10
    cancellation: float = 0.50
    average_record: float = 0.05
    extrapolation: float = 0.20
    thin_density: float = 0.10
    thin_share: float = 0.02
    level_records: int = 30
    level_share: float = 0.01

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not isinstance(value, Real) or not float(value) >= 0:
                raise GlmpdpError(f"The threshold {field.name} must be 0 or more, not {value!r}.")


DEFAULT = Thresholds()
