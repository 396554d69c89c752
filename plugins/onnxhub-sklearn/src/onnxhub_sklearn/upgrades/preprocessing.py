"""Encoders, imputers, scalers, text and feature selection."""

import copy

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from onnxhub.plugins import Record
from onnxhub_sklearn.upgrades.rules import NoRuleError, renamed, rule


@rule("OneHotEncoder", before="0.22", having="categories_")
def a_category_may_be_dropped(encoder: Record) -> None:
    encoder.state.setdefault("drop_idx_", None)


@rule("OneHotEncoder", before="0.22", having="categories_")
def numbers_are_no_longer_cut_to_whole_ones(encoder: Record) -> None:
    if not encoder.state["_legacy_mode"]:
        return
    chosen = encoder.state["_categorical_features"]
    if not isinstance(chosen, str):
        raise NoRuleError(f"categorical_features={chosen!r} has no rule: a ColumnTransformer does the same")
    if not isinstance(encoder.state["_n_values"], str):
        encoder.state["categories_"] = [np.arange(count, dtype=float) for count in encoder.state["_n_values_"]]
    # Later rules go on changing the state, which the copy shares.
    inner = copy.copy(encoder)
    cut = Record("sklearn.preprocessing._function_transformer", "FunctionTransformer")
    cut.state = vars(FunctionTransformer(np.trunc, validate=True)) | {"n_features_in_": len(inner.state["categories_"])}
    steps = Record("sklearn.pipeline", "Pipeline", state=vars(Pipeline([("cut", cut), ("encode", inner)])))
    encoder.replace(steps)


@rule("MultiLabelBinarizer", before="0.21", having="classes_")
def the_lookup_of_classes_is_cached(binarizer: Record) -> None:
    binarizer.state["_cached_dict"] = None


@rule("OrdinalEncoder", before="1.0", having="categories_")
def missing_values_pass_through(encoder: Record) -> None:
    encoder.state["_missing_indices"] = {}


@rule("OneHotEncoder", before="1.1", having="categories_")
def rare_categories_may_share_a_column(encoder: Record) -> None:
    state = encoder.state
    widths = [len(categories) for categories in state["categories_"]]
    if state["drop_idx_"] is not None:
        widths = [width - (dropped is not None) for width, dropped in zip(widths, state["drop_idx_"], strict=True)]
    state["_n_features_outs"] = widths
    state["_infrequent_enabled"] = False


renamed("OneHotEncoder", before="1.2", sparse="sparse_output")


@rule("OneHotEncoder", before="1.3", having="categories_")
def the_dropped_column_is_counted_after_grouping(encoder: Record) -> None:
    encoder.state.setdefault("_drop_idx_after_grouping", encoder.state["drop_idx_"])


@rule("OneHotEncoder", before="1.8")
def a_warning_counts_an_unknown_category_as_rare(encoder: Record) -> None:
    if encoder.state["handle_unknown"] == "warn":
        encoder.state["handle_unknown"] = "ignore"


@rule("OrdinalEncoder", before="1.3", having="categories_")
def rare_categories_may_share_a_code(encoder: Record) -> None:
    encoder.state["_infrequent_enabled"] = False


@rule("SimpleImputer", before="0.22", having="axis")
def imputer_becomes_simple_imputer(imputer: Record) -> None:
    if imputer.state.pop("axis") != 0:
        raise NoRuleError("axis=1 fills each row from itself, which no later release does")
    if imputer.state["missing_values"] == "NaN":
        imputer.state["missing_values"] = np.nan


@rule("MissingIndicator", before="0.21", having="features_")
def no_missing_feature_gives_no_column(indicator: Record) -> None:
    if not len(indicator.state["features_"]):
        raise NoRuleError("it saw no missing value, and so gave a column for every feature")


@rule("MissingIndicator", before="0.24", having="features_")
def an_indicator_may_be_given_a_mask(indicator: Record) -> None:
    indicator.state["_precomputed"] = False


@rule("_BaseImputer", before="0.24")
def an_imputer_gives_its_indicator_a_mask(imputer: Record) -> None:
    if indicator := imputer.state.get("indicator_"):
        indicator.state["_precomputed"] = True


@rule("SimpleImputer", before="1.2", having="statistics_")
def the_fitted_type_is_recorded(imputer: Record) -> None:
    imputer.state.setdefault("_fit_dtype", imputer.state["statistics_"].dtype)


@rule("SimpleImputer", before="1.8", having="statistics_")
def a_constant_no_longer_keeps_empty_features(imputer: Record) -> None:
    state = imputer.state
    if state["strategy"] == "constant":
        state["keep_empty_features"] = True
        state.setdefault("_fill_dtype", state["_fit_dtype"])
    state.setdefault("_fill_dtype", state["statistics_"].dtype)


@rule("KNNImputer", before="1.1", having="_mask_fit_X")
def empty_features_are_recorded(imputer: Record) -> None:
    imputer.state["_valid_mask"] = ~imputer.state["_mask_fit_X"].all(axis=0)


@rule("KNNImputer", before="1.6", having="_mask_fit_X")
def a_neighbour_needs_a_column_in_common(imputer: Record) -> None:
    """Before, if too few rows had one, any others made up the number."""
    present = (~imputer.state["_mask_fit_X"]).astype(np.float64)
    in_common = present.T @ present
    wanted = np.minimum(imputer.state["n_neighbors"], np.diag(in_common))
    if imputer.state["weights"] in ("uniform", None) and ((in_common > 0) & (in_common < wanted)).any():
        raise NoRuleError("two of its columns share fewer rows than n_neighbors, and it then took rows by chance")


@rule("IterativeImputer", before="0.23", having="_min_value")
def each_feature_has_its_bounds(imputer: Record) -> None:
    width = imputer.state["n_features_in_"]
    for name, unbounded in (("_min_value", -np.inf), ("_max_value", np.inf)):
        bound = imputer.state[name]
        imputer.state[name] = np.full(width, unbounded if np.isnan(bound) else bound, np.float64)


@rule("IterativeImputer", before="1.6", having="imputation_sequence_")
def empty_features_are_told_by_a_mask(imputer: Record) -> None:
    if imputer.state.get("keep_empty_features"):
        raise NoRuleError("with keep_empty_features=True it also replaced the values that were not missing")
    imputer.state["_is_empty_feature"] = np.isnan(imputer.state["initial_imputer_"].state["statistics_"].astype(float))


@rule("IterativeImputer", before="1.8", having="imputation_sequence_")
def a_constant_start_no_longer_keeps_empty_features(imputer: Record) -> None:
    state = imputer.state
    if state["initial_strategy"] == "constant" and state["_is_empty_feature"].any():
        raise NoRuleError("it has initial_strategy='constant' and a feature with no values")


@rule("Normalizer", before="0.23")
def the_max_norm_is_of_absolute_values(normalizer: Record) -> None:
    if normalizer.state["norm"] == "max":
        raise NoRuleError("norm='max' divided by the largest value, and not by the largest magnitude")


@rule("PowerTransformer", before="0.20.1", having="lambdas_")
def any_power_is_applied(transformer: Record) -> None:
    powers = transformer.state["lambdas_"]
    if transformer.state["method"] == "yeo-johnson" and ((powers < 0) | (powers > 2)).any():
        raise NoRuleError("it took a logarithm for powers below 0 or above 2")


@rule("QuantileTransformer", before="0.21", having="quantiles_")
def quantiles_are_counted(transformer: Record) -> None:
    transformer.state["n_quantiles_"] = len(transformer.state["quantiles_"])


@rule("KBinsDiscretizer", before="1.1", having="bin_edges_")
def a_value_just_below_an_edge_stays_below(discretizer: Record) -> None:
    """Each value was first raised by 1e-8 and by 1e-5 of its size. Lowering the edges does the same."""
    all_edges = discretizer.state["bin_edges_"]
    for feature, edges in enumerate(all_edges):
        inner = edges[1:-1].astype(np.float64) - 1e-8
        all_edges[feature] = np.r_[edges[0], inner / (1 + 1e-5 * np.sign(inner)), edges[-1]]


@rule("SplineTransformer", before="1.10", having="bsplines_")
def constant_columns_are_marked(model: Record) -> None:
    knots = [spline.replacement.t for spline in model.state["bsplines_"]]
    model.state["_unique_knot_mask"] = np.array([column[0] == column[-1] for column in knots])


@rule("PolynomialFeatures", before="1.0", having="n_output_features_")
def the_degree_may_be_a_range(expansion: Record) -> None:
    state = expansion.state
    state.update(_min_degree=0, _max_degree=state["degree"], _n_out_full=state["n_output_features_"])


@rule("FunctionTransformer", before="0.22")
def validation_is_off_by_default(transformer: Record) -> None:
    if transformer.state.get("pass_y") is True:
        raise NoRuleError("pass_y=True has no rule")
    if transformer.state["validate"] is None:
        transformer.state["validate"] = True


@rule("FeatureHasher HashingVectorizer", before="0.21")
def non_negative_is_removed(hasher: Record) -> None:
    if hasher.state["non_negative"]:
        raise NoRuleError("non_negative=True has no rule")


@rule("_VectorizerMixin", before="0.22")
def accents_are_stripped_from_any_text(vectorizer: Record) -> None:
    if vectorizer.state["strip_accents"] == "unicode":
        raise NoRuleError("strip_accents='unicode' left the marks in a text that had no composed character")


@rule("TfidfTransformer", before="1.0")
def it_is_fitted_even_without_weights(transformer: Record) -> None:
    if not transformer.state["use_idf"]:
        transformer.state["fitted_"] = True


@rule("TfidfVectorizer", before="1.1", having="_tfidf")
def the_vectorizer_holds_its_own_parameters(vectorizer: Record) -> None:
    for name in ("norm", "smooth_idf", "sublinear_tf", "use_idf"):
        vectorizer.state[name] = vectorizer.state["_tfidf"].state[name]


@rule("TfidfTransformer", before="1.5", having="_idf_diag")
def the_weights_are_a_vector(transformer: Record) -> None:
    diagonal = transformer.state.pop("_idf_diag").state
    weights = np.zeros(diagonal["_shape"][0], diagonal["data"].dtype)
    weights[diagonal["indices"]] = diagonal["data"]
    transformer.state["idf_"] = weights


def _keeps_every_weighted_feature(selector: Record, sparse_kinds: tuple[str, ...]) -> bool:
    """Whether the default threshold was nearly zero, as it is for estimators that zero the other weights."""
    estimator = selector.state.get("estimator_", selector.state["estimator"])
    ratio = estimator.state.get("l1_ratio_", estimator.state.get("l1_ratio"))
    if any(kind in estimator.name for kind in sparse_kinds) and np.isclose(ratio, 1):
        return True
    return estimator.state.get("penalty") == "l1" or "Lasso" in estimator.name


@rule("SelectFromModel", before="1.1.2")
def an_elastic_net_may_count_as_sparse(selector: Record) -> None:
    if selector.state["threshold"] is None:
        selector.state["threshold"] = 1e-5 if _keeps_every_weighted_feature(selector, ()) else "mean"


@rule("SelectFromModel", before="1.8")
def a_logistic_regression_is_sparse_by_its_l1_ratio(selector: Record) -> None:
    if selector.state["threshold"] is None:
        selector.state["threshold"] = 1e-5 if _keeps_every_weighted_feature(selector, ("ElasticNet",)) else "mean"
