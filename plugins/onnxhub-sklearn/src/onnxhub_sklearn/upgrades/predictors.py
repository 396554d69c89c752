"""Linear models, kernel machines, neighbours, Bayes, clusters and dummies."""

import numpy as np
from sklearn._loss import loss

from onnxhub.plugins import Record
from onnxhub_sklearn.upgrades.rules import NoRuleError, renamed, rule, use_legacy_class


@rule("LogisticRegression", before="1.6", having="coef_")
def newton_cholesky_fits_all_classes_at_once(model: Record) -> None:
    if model.state["solver"] == "newton-cholesky":
        model.state["multi_class"] = "ovr"


@rule("LogisticRegression", before="1.8", having="coef_")
def multi_class_is_removed(model: Record) -> None:
    state = model.state
    is_binary = len(state["classes_"]) <= 2
    chosen = state.pop("multi_class", "auto")
    if chosen in ("auto", "deprecated"):
        is_multinomial = not is_binary and state["solver"] != "liblinear"
    else:
        is_multinomial = chosen == "multinomial"
    if is_multinomial == is_binary:
        state["multi_class"] = "multinomial" if is_multinomial else "ovr"
        use_legacy_class(model)


@rule("SGDClassifier", before="1.3")
def the_log_loss_is_renamed(model: Record) -> None:
    if model.state["loss"] == "log":
        model.state["loss"] = "log_loss"


@rule("SGDClassifier", before="1.9", having="coef_")
def probabilities_of_zero_become_equal(model: Record) -> None:
    if model.state["loss"] == "log_loss" and len(model.state["classes_"]) > 2:
        use_legacy_class(model)


@rule("RidgeClassifierCV", before="1.0.2", having="_label_binarizer")
def several_labels_are_predicted_together(model: Record) -> None:
    if str(model.state["_label_binarizer"].state["y_type_"]).startswith("multilabel"):
        raise NoRuleError("fitted on several labels, it predicted only the best one")


@rule("RidgeClassifier RidgeClassifierCV", before="1.8", having="_label_binarizer")
def ridge_stores_its_classes(model: Record) -> None:
    model.state["classes_"] = model.state["_label_binarizer"].state["classes_"]


@rule("_GeneralizedLinearRegressor", before="1.1", having="coef_")
def the_link_belongs_to_a_loss(model: Record) -> None:
    losses = {"IdentityLink": loss.HalfSquaredError, "LogLink": loss.HalfPoissonLoss}
    model.state["_base_loss"] = losses[model.state.pop("_link_instance").name]()


@rule("ARDRegression BayesianRidge", before="1.9", having="sigma_")
def the_spread_is_taken_about_the_mean_row(model: Record) -> None:
    state = model.state
    if not state.get("_normalize", state.get("normalize")):
        state["X_offset_"] = np.zeros_like(state["coef_"])
        return
    scales = state["X_scale_"]
    if "threshold_lambda" in state:
        scales = scales[state["lambda_"] < state["threshold_lambda"]]
    state["sigma_"] = state["sigma_"] / np.outer(scales, scales)


@rule("LinearDiscriminantAnalysis", before="0.21", having="coef_")
def discriminant_probabilities_are_a_softmax(model: Record) -> None:
    if len(model.state["classes_"]) > 2:
        use_legacy_class(model)


renamed("GaussianNB", before="1.0", sigma_="var_")
renamed("BaseLibSVM", before="0.22", n_support_="_n_support")
renamed("BaseLibSVM", before="0.23", probA_="_probA", probB_="_probB")


@rule("NuSVR OneClassSVM SVR", before="1.1", having="support_")
def support_vectors_are_counted_without_classes_too(model: Record) -> None:
    model.state["_n_support"] = np.full(2, len(model.state["support_"]), np.int32)


@rule("BaseSVC", before="0.21", having="support_")
def pairwise_scores_are_scaled_row_by_row(model: Record) -> None:
    if len(model.state["classes_"]) > 2 and model.state["decision_function_shape"] == "ovr":
        use_legacy_class(model)


@rule("BaseLibSVM", before="1.9", having="support_")
def probability_is_settled_in_fitting(model: Record) -> None:
    model.state.setdefault("_effective_probability", model.state["probability"])


@rule("GaussianProcessRegressor", before="0.23", having="alpha_")
def targets_are_scaled_as_well_as_centred(model: Record) -> None:
    model.state["_y_train_std"] = np.ones_like(model.state["_y_train_mean"])


@rule("NeighborsBase", before="0.22", having="_fit_X")
def fitted_rows_are_counted(model: Record) -> None:
    rows = model.state["_fit_X"]
    if isinstance(rows, Record):
        model.state["n_samples_fit_"] = rows.state["_shape"][0]
    elif rows is not None:
        model.state["n_samples_fit_"] = len(rows)


@rule("MinkowskiDistance64", before="1.1")
def a_minkowski_distance_may_have_weights(distance: Record) -> None:
    """The vector that now holds them was a single zero."""
    power, _, matrix = distance.state
    distance.state = (power, np.zeros(0), matrix)


@rule("RadiusNeighborsClassifier", before="0.22", having="classes_")
def each_target_has_its_outlier_label(model: Record) -> None:
    state = model.state
    targets = len(state["classes_"]) if state["outputs_2d_"] else 1
    state["outlier_label_"] = None
    if state["outlier_label"] is not None:
        state["outlier_label_"] = [state["outlier_label"]] * targets


@rule("KernelDensity", before="1.2", having="tree_")
def the_bandwidth_may_be_estimated(model: Record) -> None:
    model.state["bandwidth_"] = model.state["bandwidth"]


@rule("NearestCentroid", before="1.6", having="centroids_")
def centroids_give_probabilities(model: Record) -> None:
    use_legacy_class(model)


@rule("_BaseKMeans", before="1.1", having="cluster_centers_")
def k_means_records_its_threads(model: Record) -> None:
    model.state.setdefault("_n_threads", 1)


@rule("DummyClassifier DummyRegressor", before="0.22", having="n_outputs_")
def one_target_is_always_a_vector(model: Record) -> None:
    if model.state["output_2d_"] and model.state["n_outputs_"] == 1:
        raise NoRuleError("it was fitted on a matrix of one column")


@rule("DummyClassifier", before="0.22", having="n_outputs_")
def the_strategy_is_settled_in_fitting(model: Record) -> None:
    model.state["_strategy"] = model.state["strategy"]


@rule("DummyClassifier", before="0.24", having="_strategy")
def the_default_strategy_no_longer_warns(model: Record) -> None:
    model.state["strategy"] = model.state["_strategy"]


renamed("IsotonicRegression", before="0.24", _necessary_X_="X_thresholds_", _necessary_y_="y_thresholds_")
