"""A gate for a pricing pipeline: exit with status 1 unless the model passes validation."""

import sys

import statsmodels.api as sm
import statsmodels.formula.api as smf

import glmpdp as gp

book, holdout = gp.datasets.motor(), gp.datasets.motor(20_000, seed=1)  # simulated
formula = "nclaims ~ age + I(age**2) + vehicle_age + odometer"
fit = smf.glm(formula, book, family=sm.families.Poisson(), exposure=book.expo).fit()

# sex may not be rated on, so it is never proposed. This model fails, for want of zone.
found = gp.validate(fit, holdout, exclude=["sex"])
print(found)
sys.exit(0 if found.passed else 1)
