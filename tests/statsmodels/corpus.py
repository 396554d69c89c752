"""statsmodels' results for the runtime matrix."""

import numpy as np  # noqa: F401  # the formulas use it
import statsmodels.formula.api as smf

from tests.matrix.corpus import Entry
from tests.statsmodels.tables import FRESH, TRAIN

MODELS = {"formula": lambda: Entry(smf.logit("yes ~ city * x + cr(cost, df=3) + age", TRAIN).fit(disp=0), FRESH)}
MORE = {
    "classes": lambda: Entry(smf.mnlogit("grade ~ port + np.log(cost)", TRAIN).fit(disp=0), FRESH),
    "probit": lambda: Entry(smf.probit("yes ~ bs(x, df=4) + C(kids)", TRAIN).fit(disp=0), FRESH),
}
