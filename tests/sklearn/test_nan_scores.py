"""Where a model's scores are NaN, scikit-learn still gives a label."""

import numpy as np
import pytest
from sklearn.linear_model import SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB
from sklearn.tree import DecisionTreeClassifier

import onnxhub
from tests.sklearn.data import NUMBERS, TARGETS, TRAIN

TICKS, FRESH = (np.random.default_rng(0).random((2, 120, 4)) > 0.5) * 1.0


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("target", [TICKS[:, 0], np.where(TICKS[:, 0], 2, TICKS[:, 1])], ids=["two", "three"])
@pytest.mark.parametrize(
    "model",
    [
        *(kind(alpha=0, force_alpha=True) for kind in (BernoulliNB, ComplementNB, MultinomialNB)),
        GaussianNB(var_smoothing=0),
        OneVsRestClassifier(MultinomialNB(alpha=0, force_alpha=True)),
    ],
    ids=repr,
)
def test_the_label_beside_nan_probabilities(model, target):
    probabilities = model.fit(TICKS, target).predict_proba(FRESH)
    assert np.isnan(probabilities).any()
    found = onnxhub.run(onnxhub.convert(model, TICKS).model, FRESH)
    np.testing.assert_array_equal(found["label"], model.predict(FRESH))
    np.testing.assert_allclose(found["probabilities"], probabilities, atol=1e-12)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        OneVsRestClassifier(DecisionTreeClassifier(random_state=0)),
        SGDClassifier(loss="log_loss", learning_rate="constant", eta0=1000, random_state=0),
        SGDClassifier(loss="modified_huber", random_state=0),
    ],
    ids=repr,
)
def test_a_row_for_which_each_classs_own_probability_is_zero(model):
    """Releases give NaN, zeros or equal shares. The kept pickles hold the earlier ones to theirs."""
    expected = model.fit(NUMBERS[:TRAIN], TARGETS["three"][:TRAIN]).predict_proba(NUMBERS)
    assert (~(np.ptp(expected, axis=1) > 0)).any()
    found = onnxhub.run(onnxhub.convert(model).model, NUMBERS)
    np.testing.assert_allclose(found["probabilities"], expected, atol=1e-9)
