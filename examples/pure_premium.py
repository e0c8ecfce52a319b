"""Frequency x severity as one model, on a simulated motor book."""

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf

import glmpdp as gp

book = gp.datasets.motor()
claims = book[book.nclaims > 0]
frequency = smf.glm(
    "nclaims ~ bs(age, df=4) * sex + np.log(power) + zone",
    book,
    family=sm.families.Poisson(),
    offset=np.log(book.expo),
).fit()
severity = smf.glm(
    "average ~ np.log(power) + vehicle_age",
    claims,
    family=sm.families.Gamma(sm.families.links.Log()),
    var_weights=claims.nclaims,
).fit()

premium = gp.product(frequency, severity)
print(premium, gp.relativities(premium, ["zone"]), gp.lift(premium), sep="\n\n")
gp.effects(premium).plot().savefig("pure_premium.png", dpi=150)
print("\nWrote pure_premium.png")
