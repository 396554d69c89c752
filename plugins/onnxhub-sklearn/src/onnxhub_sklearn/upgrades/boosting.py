"""Gradient boosting, plain and by histograms."""

import functools

import numpy as np
from sklearn._loss import loss
from sklearn.compose import ColumnTransformer
from sklearn.ensemble._hist_gradient_boosting.common import PREDICTOR_RECORD_DTYPE
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

from onnxhub.ir import Array
from onnxhub.plugins import Record
from onnxhub_sklearn.upgrades.rules import NoRuleError, renamed, rule, use_legacy_class
from onnxhub_sklearn.upgrades.trees import with_fields

# A fitted model asks its loss only for the link, so any loss with the same link serves.
_LOSSES = {
    "BinaryCrossEntropy": loss.HalfBinomialLoss,
    "BinomialDeviance": loss.HalfBinomialLoss,
    "CategoricalCrossEntropy": loss.HalfMultinomialLoss,
    "ExponentialLoss": loss.ExponentialLoss,
    "HuberLossFunction": loss.HalfSquaredError,
    "LeastAbsoluteDeviation": loss.HalfSquaredError,
    "LeastAbsoluteError": loss.HalfSquaredError,
    "LeastSquares": loss.HalfSquaredError,
    "LeastSquaresError": loss.HalfSquaredError,
    "MultinomialDeviance": loss.HalfMultinomialLoss,
    "Poisson": loss.HalfPoissonLoss,
    "QuantileLossFunction": loss.HalfSquaredError,
}
_CONSTANT_STARTS = {
    "LogOddsEstimator": "prior",
    "MeanEstimator": "mean",
    "PriorProbabilityEstimator": "priors",
    "QuantileEstimator": "quantile",
    "ScaledLogOddsEstimator": "prior",
}


def _upgrade_loss(booster: Record) -> None:
    old = booster.state["_loss"]
    if old.replaced:
        booster.state["_loss"] = _LOSSES[old.name]()


def _start_from(booster: Record, scores: Array | float) -> None:
    """Moves constant starting scores into the leaves of the first trees."""
    first_trees = booster.state["estimators_"][0]
    for member, score in zip(first_trees, np.broadcast_to(scores, len(first_trees)), strict=True):
        tree = member.state["tree_"].state
        tree["values"] = tree["values"] + score / booster.state["learning_rate"]
    booster.state["init_"] = "zero"


@rule("BaseGradientBoosting", before="0.21", having="init_")
def the_start_is_an_ordinary_estimator(booster: Record) -> None:
    start = booster.state["init_"]
    if start.name == "ZeroEstimator":
        _start_from(booster, 0.0)
    elif start.replaced:
        _start_from(booster, start.state[_CONSTANT_STARTS[start.name]])


renamed("BaseGradientBoosting", before="1.1", loss_="_loss")


@rule("BaseGradientBoosting", before="1.4", having="init_")
def the_losses_are_shared_with_other_estimators(booster: Record) -> None:
    _upgrade_loss(booster)
    booster.state["n_trees_per_iteration_"] = booster.state["estimators_"].shape[1]


@rule("GradientBoostingClassifier", before="1.4", having="init_")
def starting_scores_are_centred(booster: Record) -> None:
    start = booster.state["init_"]
    if start == "zero":
        return
    if start.name != "DummyClassifier" or start.state["strategy"] != "prior":
        raise NoRuleError(f"the probabilities of its init={start.name} were turned into scores in another way")
    if len(booster.state["classes_"]) > 2:
        tiny = np.finfo(np.float32).eps
        _start_from(booster, np.log(np.clip(start.state["class_prior_"], tiny, 1 - tiny)))


@rule("GradientBoostingClassifier", before="1.8", having="init_")
def a_starting_probability_may_be_smaller(booster: Record) -> None:
    start = booster.state["init_"]
    if start == "zero":
        return
    is_prior = start.name == "DummyClassifier" and start.state["strategy"] == "prior"
    if not is_prior or np.min(start.state["class_prior_"]) < np.finfo(np.float32).eps:
        use_legacy_class(booster)


renamed(
    "BaseHistGradientBoosting",
    before="0.24",
    loss_="_loss",
    bin_mapper_="_bin_mapper",
    scorer_="_scorer",
    n_features_="_n_features",
)


@rule("BaseHistGradientBoosting", before="0.24", having="_predictors")
def features_may_be_categorical(booster: Record) -> None:
    booster.state["is_categorical_"] = None
    booster.state["_bin_mapper"].state["is_categorical_"] = np.zeros(booster.state["_n_features"], np.uint8)


@rule("TreePredictor", before="0.24")
def nodes_may_split_on_categories(predictor: Record) -> None:
    predictor.state["nodes"] = with_fields(predictor.state["nodes"], PREDICTOR_RECORD_DTYPE, threshold="num_threshold")
    predictor.state["raw_left_cat_bitsets"] = np.zeros((0, 8), np.uint32)
    predictor.state["binned_left_cat_bitsets"] = np.zeros((0, 8), np.uint32)


@rule("TreePredictor", before="1.4")
def feature_numbers_are_wider(predictor: Record) -> None:
    predictor.state["nodes"] = with_fields(predictor.state["nodes"], PREDICTOR_RECORD_DTYPE)


@rule("BaseHistGradientBoosting", before="1.1", having="_predictors")
def scores_have_a_column_for_each_class(booster: Record) -> None:
    _upgrade_loss(booster)
    booster.state["_baseline_prediction"] = np.reshape(booster.state["_baseline_prediction"], (1, -1))


@rule("BaseHistGradientBoosting", before="1.4", having="_predictors")
def categories_are_encoded_and_come_first(booster: Record) -> None:
    state = booster.state
    state["_preprocessor"] = None
    if state["is_categorical_"] is None:
        return
    is_categorical = np.asarray(state["is_categorical_"], bool)
    order = np.argsort(~is_categorical, kind="stable")
    bins = state["_bin_mapper"].state
    known = [bins["bin_thresholds_"][feature] for feature in np.flatnonzero(is_categorical)]
    state["_preprocessor"] = _category_encoder(is_categorical, known)
    # A category's code is the number of its bin.
    codes = [np.arange(len(categories), dtype=np.float64) for categories in known]
    bins["bin_thresholds_"] = codes + [bins["bin_thresholds_"][feature] for feature in order[len(known) :]]
    bins["is_categorical_"] = is_categorical[order].astype(np.uint8)
    for stage in state["_predictors"]:
        for predictor in stage:
            nodes = predictor.state["nodes"]
            nodes["feature_idx"] = np.argsort(order)[nodes["feature_idx"]]
            predictor.state["raw_left_cat_bitsets"] = predictor.state["binned_left_cat_bitsets"]


@rule("BaseHistGradientBoosting", before="1.6", having="_preprocessor")
def force_all_finite_is_renamed(booster: Record) -> None:
    steps = booster.state["_preprocessor"]
    if not isinstance(steps, Record):
        return
    for _, step, _ in steps.state["transformers"] + steps.state["transformers_"]:
        if step.name == "FunctionTransformer":
            keywords = step.state["func"].state[2]
            if "force_all_finite" in keywords:
                keywords["ensure_all_finite"] = keywords.pop("force_all_finite")


def _category_encoder(is_categorical: Array, known: list[Array]) -> ColumnTransformer:
    """What the installed release puts before the trees. An unknown category counts as missing."""
    encoder = OrdinalEncoder(categories=known, handle_unknown="use_encoded_value", unknown_value=np.nan)
    numbers = FunctionTransformer(functools.partial(np.asarray, dtype=np.float64))
    steps = ColumnTransformer([("encoder", encoder, is_categorical), ("numerical", numbers, ~is_categorical)])
    return steps.set_output(transform="default").fit(np.zeros((1, len(is_categorical))))
