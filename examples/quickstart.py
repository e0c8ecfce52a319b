"""Validate a claim frequency GLM on a simulated motor book, and draw one curve."""

import statsmodels.api as sm
import statsmodels.formula.api as smf

import glmpdp as gp

book = gp.datasets.motor()
fit = smf.glm(
    "nclaims ~ bs(age, df=4) * sex + vehicle_age + odometer + power + zone + fuel",
    book,
    family=sm.families.Poisson(),
    exposure=book.expo,
).fit()

print(gp.validate(fit), gp.check(fit), sep="\n\n")
gp.partial(fit, "age", by="sex").plot().figure.savefig("quickstart.png", dpi=150)
print("\nWrote quickstart.png")
