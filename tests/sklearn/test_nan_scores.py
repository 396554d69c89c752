"""Where a model's scores are NaN, scikit-learn still gives a label."""

import numpy as np
import pytest
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB

import onnxhub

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
