from pathlib import Path

import numpy as np
import pytest
import scipy.stats
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.discrete import truncated_model
from statsmodels.genmod.families import links
from statsmodels.miscmodels.ordinal_model import OrderedModel

import onnxhub
from onnxhub.testing import assert_same_answers
from onnxhub_statsmodels.models import MODELS
from tests.statsmodels.tables import FRESH, TRAIN, assert_matches_predict

pytestmark = pytest.mark.filterwarnings("ignore")
FAMILIES = sm.families
NUMBERS = ["x", "cost", "kids"]


def fitted(kind, target, rows=TRAIN, **settings):
    return lambda: kind.from_formula(f"{target} ~ x + city", rows, **settings).fit(disp=0)


def glm(target, family):
    return fitted(sm.GLM, target, family=family)


RESULTS = {
    "WLS": fitted(sm.WLS, "y", weights=TRAIN.cost),
    "GLS": fitted(sm.GLS, "y"),
    "GLSAR": fitted(sm.GLSAR, "y"),
    "lasso": lambda: smf.ols("y ~ x + city", TRAIN).fit_regularized(alpha=0.05),
    "robust covariance": lambda: smf.ols("y ~ x + port", TRAIN).fit().get_robustcov_results(),
    "QuantReg": lambda: smf.quantreg("y ~ x + city", TRAIN).fit(q=0.8),
    "RLM": lambda: smf.rlm("y ~ x + city", TRAIN).fit(),
    "MixedLM": lambda: smf.mixedlm("y ~ x + age", TRAIN, groups="city", re_formula="~x", missing="drop").fit(),
    "GEE": lambda: smf.gee("n ~ x", "city", TRAIN, family=FAMILIES.Poisson()).fit(),
    **{
        type(link).__name__: glm("yes", FAMILIES.Binomial(link))
        for link in (links.Logit(), links.Probit(), links.Cauchy(), links.CLogLog(), links.LogLog())
    },
    "CDFLink": glm("yes", FAMILIES.Binomial(links.CDFLink(scipy.stats.logistic))),
    "LogC": lambda: smf.glm("yes ~ city", TRAIN, family=FAMILIES.Binomial(links.LogC())).fit(),
    "Gamma": glm("paid", FAMILIES.Gamma()),
    "Gaussian": glm("y", FAMILIES.Gaussian()),
    "Tweedie": glm("paid", FAMILIES.Tweedie(links.Sqrt(), var_power=1.5)),
    "negative binomial link": glm("paid", FAMILIES.NegativeBinomial(links.NegativeBinomial(0.7), alpha=0.7)),
    "exposure": fitted(sm.Poisson, "n", exposure=TRAIN.cost),
    "discrete Logit": lambda: smf.logit("yes ~ x + city", TRAIN).fit_regularized(alpha=1, disp=0),
    "discrete Probit": fitted(sm.Probit, "yes"),
    "MNLogit": fitted(sm.MNLogit, "grade"),
    "NegativeBinomial": fitted(sm.NegativeBinomial, "n"),
    "geometric": fitted(sm.NegativeBinomial, "n", loglike_method="geometric"),
    "NegativeBinomialP": fitted(sm.NegativeBinomialP, "n"),
    "GeneralizedPoisson": fitted(sm.GeneralizedPoisson, "n"),
    "ZeroInflatedPoisson": fitted(sm.ZeroInflatedPoisson, "n", inflation="probit"),
    "ZeroInflatedNegativeBinomialP": fitted(sm.ZeroInflatedNegativeBinomialP, "n"),
    "ZeroInflatedGeneralizedPoisson": fitted(sm.ZeroInflatedGeneralizedPoisson, "n"),
    "TruncatedLFPoisson": fitted(truncated_model.TruncatedLFPoisson, "n", TRAIN[TRAIN.n > 0]),
    "TruncatedLFNegativeBinomialP": fitted(truncated_model.TruncatedLFNegativeBinomialP, "n", TRAIN[TRAIN.n > 0]),
    "HurdleCountModel": fitted(truncated_model.HurdleCountModel, "n", dist="negbin"),
    "dropped columns": fitted(sm.OLS, "y", drop_cols=["Intercept"]),
}


@pytest.mark.parametrize("name", RESULTS)
def test_result_in_memory_and_saved(name, tmp_path):
    results = RESULTS[name]()
    expected = results.predict(FRESH)
    assert np.isfinite(np.asarray(expected)).any()
    sm.iolib.save_pickle(results, tmp_path / "results.pickle")
    assert_matches_predict(onnxhub.convert(results, verify=False), expected)
    assert_matches_predict(onnxhub.convert(tmp_path / "results.pickle", verify=False), expected)


@pytest.mark.parametrize("name", [pytest.param(n, marks=() if n == "Probit" else pytest.mark.slow) for n in RESULTS])
def test_saved_result_is_verified_by_statsmodels(name, tmp_path):
    sm.iolib.save_pickle(RESULTS[name](), tmp_path / "results.pickle")
    assert_same_answers(tmp_path / "results.pickle")


@pytest.mark.parametrize("remove_data", [False, True])
@pytest.mark.parametrize("form", [lambda rows: rows, np.asarray], ids=["frame", "array"])
def test_without_a_formula(form, remove_data, tmp_path):
    results = sm.NegativeBinomial(TRAIN.n.to_numpy(), form(sm.add_constant(TRAIN[NUMBERS]))).fit(disp=0)
    rows = form(sm.add_constant(FRESH[NUMBERS]))
    expected = results.predict(rows)
    results.save(tmp_path / "results.pickle", remove_data=remove_data)
    assert_matches_predict(assert_same_answers(tmp_path / "results.pickle"), expected, rows)


def test_ordered_model(tmp_path):
    """statsmodels cannot save one that has a formula."""
    results = fitted(OrderedModel, "grade", distr="logit")()
    assert_matches_predict(assert_same_answers(results), results.predict(FRESH))
    results = OrderedModel(TRAIN.grade, TRAIN[NUMBERS]).fit(disp=0)
    results.save(tmp_path / "results.pickle")
    assert_matches_predict(assert_same_answers(tmp_path / "results.pickle"), results.predict(FRESH[NUMBERS]))


def test_file_adds_the_constant_that_the_sample_lacks():
    results = sm.OLS(TRAIN.y, sm.add_constant(TRAIN[NUMBERS], prepend=False)).fit()
    expected = results.predict(sm.add_constant(FRESH[NUMBERS], prepend=False))
    assert_matches_predict(assert_same_answers(results, TRAIN[NUMBERS]), expected)


class Halved(links.Log):
    def inverse(self, z):
        return np.exp(z) / 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: smf.ols("y ~ x", TRAIN), "not fitted"),
        (lambda: sm.tsa.AutoReg(TRAIN.y, 1).fit(), "AutoReg has no converter"),
        (glm("paid", FAMILIES.Poisson(Halved())), "Halved has its own inverse"),
        (fitted(sm.ZeroInflatedPoisson, "n", exog_infl=TRAIN[["x"]]), "exog_infl"),
        (fitted(sm.NegativeBinomialP, "n", offset=TRAIN.x), "offset or exposure of the training rows"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(onnxhub.OnnxHubError, match=message):
        onnxhub.convert(make())


def test_manual_lists_every_model():
    words = (Path(__file__).parents[2] / "docs/statsmodels.md").read_text().replace(",", " ").split()
    assert {dotted.rpartition(".")[2] for dotted in MODELS} <= set(words)
