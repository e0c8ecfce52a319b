"""What each library's name for a loss says of the link and the family."""

from glmpdp.structure.families import Family, named_family
from glmpdp.structure.links import IDENTITY, LOG, LOGIT, Link

# The names are those of LightGBM, XGBoost, CatBoost and scikit-learn, in that order.
OBJECTIVES: list[tuple[Link, str | None, str]] = [
    (IDENTITY, "gaussian", "regression reg:squarederror RMSE squared_error friedman_mse"),
    (LOG, "poisson", "poisson count:poisson Poisson"),
    (LOG, "gamma", "gamma reg:gamma"),
    (LOG, "tweedie", "tweedie reg:tweedie Tweedie"),
    (
        LOGIT,
        "binomial",
        "binary cross_entropy binary:logistic binary:logitraw reg:logistic "
        "Logloss CrossEntropy Focal log_loss exponential",
    ),
    (
        IDENTITY,
        None,
        "regression_l1 huber fair quantile mape "
        "reg:absoluteerror reg:pseudohubererror reg:quantileerror reg:squaredlogerror "
        "MAE Quantile Huber MAPE Expectile LogCosh Lq absolute_error",
    ),
]


def meaning(objective: object, power: float | None = None) -> tuple[Link | None, Family | None]:
    """Both are None for a loss that is not known. `power` is that of a Tweedie loss."""
    for link, family, names in OBJECTIVES:
        if objective in names.split():
            return link, named_family(family, power)
    return None, None
