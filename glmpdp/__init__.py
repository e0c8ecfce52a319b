"""R-style diagnostics for statsmodels GLMs and the boosted trees that challenge them."""

from glmpdp import datasets
from glmpdp.binding.explain import explain
from glmpdp.binding.product import product
from glmpdp.checks.diagnosis import Diagnosis, check
from glmpdp.errors import GlmpdpError, GlmpdpWarning
from glmpdp.explainer import Explainer
from glmpdp.statistics.effects import Effects, effects
from glmpdp.statistics.ice import Ice, ice
from glmpdp.statistics.partial import Partial, partial
from glmpdp.thresholds import Thresholds

__version__ = "0.1.0"
