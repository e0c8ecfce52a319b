"""R-style diagnostics for statsmodels GLMs and the boosted trees that challenge them."""

from glmpdp import datasets
from glmpdp.binding.explain import explain
from glmpdp.binding.product import product
from glmpdp.checks.diagnosis import Diagnosis, check
from glmpdp.checks.monotone import Monotone, monotone
from glmpdp.comparison.compare import Comparison, compare
from glmpdp.errors import GlmpdpError, GlmpdpWarning
from glmpdp.explainer import Explainer
from glmpdp.pricing.impact import Impact, impact
from glmpdp.pricing.tariff import Tariff, tariff
from glmpdp.refitting.anova import Anova, anova
from glmpdp.refitting.stability import Stability, stability
from glmpdp.refitting.suggest import Suggestions, suggest
from glmpdp.reports.report import report
from glmpdp.statistics.actual import ActualVsExpected, actual_vs_expected
from glmpdp.statistics.ale import Ale, ale
from glmpdp.statistics.breakdown import Breakdown, breakdown
from glmpdp.statistics.effects import Effects, effects
from glmpdp.statistics.ice import Ice, ice
from glmpdp.statistics.importance import Importance, importance
from glmpdp.statistics.interactions import Interactions, interactions
from glmpdp.statistics.lift import Lift, lift
from glmpdp.statistics.partial import partial
from glmpdp.statistics.partial_residuals import PartialResiduals, partial_residuals
from glmpdp.statistics.partial_result import Partial
from glmpdp.statistics.relativities import Relativities, relativities
from glmpdp.statistics.residuals import Residuals, residuals
from glmpdp.thresholds import Thresholds
from glmpdp.validation.result import Validation
from glmpdp.validation.validate import validate

__version__ = "0.2.0"

__all__ = [
    "ActualVsExpected",
    "Ale",
    "Anova",
    "Breakdown",
    "Comparison",
    "Diagnosis",
    "Effects",
    "Explainer",
    "GlmpdpError",
    "GlmpdpWarning",
    "Ice",
    "Impact",
    "Importance",
    "Interactions",
    "Lift",
    "Monotone",
    "Partial",
    "PartialResiduals",
    "Relativities",
    "Residuals",
    "Stability",
    "Suggestions",
    "Tariff",
    "Thresholds",
    "Validation",
    "actual_vs_expected",
    "ale",
    "anova",
    "breakdown",
    "check",
    "compare",
    "datasets",
    "effects",
    "explain",
    "ice",
    "impact",
    "importance",
    "interactions",
    "lift",
    "monotone",
    "partial",
    "partial_residuals",
    "product",
    "relativities",
    "report",
    "residuals",
    "stability",
    "suggest",
    "tariff",
    "validate",
]
