"""Two small models whose PDP misleads: curves that fan out, and curves that cancel."""

import numpy as np
import pandas as pd

import glmpdp as gp

records = pd.DataFrame({"m": [5, 10, 20], "u": [0, 1, 1], "y": [0, 0, 1]})
fan = gp.explain(lambda d: 4 + 0.4 * d.m + 0.3 * d.m * d.u + 3 * d.y, records)
curves = gp.ice(fan, "m", grid=[5, 10, 15, 20])
print(curves.curves.T.assign(PDP=curves.table.estimate), gp.check(fan, ["m"]), sep="\n\n")
curves.plot(hue="u").figure.savefig("fan_out.png", dpi=110)

claims = pd.DataFrame({"lag": [0, 30, 60] * 2, "claim_type": ["injury"] * 3 + ["property"] * 3})
cancel = gp.explain(lambda d: 20 + d.lag * np.where(d.claim_type == "injury", 0.2, -0.2), claims)
print("", gp.check(cancel, ["lag"]), sep="\n")
gp.ice(cancel, "lag").plot(hue="claim_type").figure.savefig("cancellation.png", dpi=110)
