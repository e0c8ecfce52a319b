"""A gate for a pricing pipeline: exit with status 1 on any flag that has not been accepted."""

import sys

import statsmodels.api as sm
import statsmodels.formula.api as smf

import glmpdp as gp

# Flags that were looked at and signed off, as (feature, check).
ACCEPTED = {("age", "thin_ends"), ("vehicle_age", "thin_ends"), ("odometer", "thin_ends")}

book = gp.datasets.motor()
fit = smf.glm(
    "nclaims ~ bs(age, df=4) + vehicle_age + odometer",
    book,
    family=sm.families.Poisson(),
    exposure=book.expo,
).fit()

flags = [f for f in gp.check(fit).flags.itertuples() if (f.feature, f.check) not in ACCEPTED]
for flag in flags:
    print(f"{flag.feature} [{flag.check}] {flag.message}")
sys.exit(1 if flags else 0)
