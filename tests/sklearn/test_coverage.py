"""No class and no parameter slips past, whatever a new release adds."""

import pickle
import sys

import pytest
from sklearn.base import BaseEstimator
from sklearn.preprocessing import Binarizer
from sklearn.utils import all_estimators

import onnxhub
from onnxhub.loading.trust import Trust
from onnxhub.loading.unpickle import load_pickle
from onnxhub_sklearn import parameters, registry
from onnxhub_sklearn.estimators import LIMITS, RELEASE
from tests.sklearn import support_table, test_composition, test_predictors, test_transformers
from tests.sklearn.data import NUMBERS, fitted

KINDS = registry.kinds()
SUPPORTED = [kind for kind in LIMITS if isinstance(kind, type)]
CASES = {
    case.values[0]: case for module in (test_transformers, test_predictors, test_composition) for case in module.CASES
}
METHODS = ("predict", "predict_proba", "decision_function", "score_samples", "transform")


def test_every_estimator_is_converted_or_refused_with_a_reason():
    assert [name for name, kind in all_estimators() if kind not in KINDS] == []


def test_every_supported_class_has_a_case():
    elsewhere = {"FrozenEstimator", "FunctionTransformer"}
    names = {kind.__name__ for kind in SUPPORTED if not kind.__name__.startswith("_")} - elsewhere
    assert {name for name in names if not any(f"{name}(" in source for source in CASES)} == set()


def test_every_parameter_is_handled_or_declared_to_affect_training_only():
    assert {kind.__name__: list(new) for kind in SUPPORTED if (new := parameters.undeclared(kind))} == {}


def test_a_parameter_that_nobody_has_looked_at_is_refused_unless_it_has_its_default(monkeypatch):
    monkeypatch.setattr(parameters, "undeclared", lambda kind: {"threshold": 0.0})
    onnxhub.convert(Binarizer().fit(NUMBERS))
    with pytest.raises(onnxhub.OnnxHubError, match="threshold=2 is newer than this plugin"):
        onnxhub.convert(Binarizer(threshold=2).fit(NUMBERS))


@pytest.mark.parametrize(("source", "inputs", "target"), CASES.values())
def test_inference_reads_no_training_parameter_and_the_pickle_needs_no_flag(
    source, inputs, target, monkeypatch, tmp_path
):
    model, x = fitted(source, inputs, target)
    read = set()

    def spy(self, name):
        training = parameters.declared().get(type(self).__name__, {}).get("training", ())
        # A sparse code is found by fitting a lasso, and tags and get_params read without acting.
        acts = sys._getframe(1).f_code.co_name not in ("get_params", "__sklearn_tags__", "_more_tags")
        if name in training and acts and "Lasso" not in type(self).__name__:
            read.add((type(self).__name__, name))
        return object.__getattribute__(self, name)

    with monkeypatch.context() as patch:
        patch.setattr(BaseEstimator, "__getattribute__", spy)
        for method in filter(lambda method: hasattr(model, method), METHODS):
            getattr(model, method)(x)
    assert read == set()
    if "lambda" not in source:
        (path := tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
        assert type(load_pickle(path, Trust(registry.onnxhub_vouch), registry.onnxhub_upgrade)[0]) is type(model)


@pytest.mark.skipif(RELEASE < (1, 9), reason="the table lists the classes of the newest release")
def test_the_support_table_is_current():
    shown = support_table.PAGE.read_text("utf-8").partition(support_table.HEADING)[2]
    assert shown == support_table.table(), "run python -m tests.sklearn.support_table"
