"""What the converters of classic models share: trees, linear heads, lookups, and the estimator front end."""

from onnxhub.frontends.estimators.frontend import parse_estimator
from onnxhub.frontends.estimators.layout import Layout
from onnxhub.frontends.estimators.reference import is_rejection
from onnxhub.ir.input_checks import repeat_input_check
from onnxhub.ml.boosters import BoosterLibrary, CheckedBooster, check_feature_count
from onnxhub.ml.categories import encode_categories, fill_missing, is_missing_value
from onnxhub.ml.contributions import explained_by, tree_contributions
from onnxhub.ml.heads import best_label, both_classes, label_at, linear, logistic
from onnxhub.ml.lookups import category_codes, is_missing, lookup, missing_string
from onnxhub.ml.noise import rounding_noise
from onnxhub.ml.sparse_tables import (
    absent_is_missing,
    entries,
    map_entries,
    sparse_product,
    stored_entries,
    stored_where,
    without_stored_zeros,
)
from onnxhub.ml.support_vectors import (
    Kernel,
    coupled_probabilities,
    pair_probabilities,
    pair_weights,
    pairwise_votes,
    scaled_squares,
)
from onnxhub.ml.trees import Tree, tree_sum

__all__ = [
    "BoosterLibrary",
    "CheckedBooster",
    "Kernel",
    "Layout",
    "Tree",
    "absent_is_missing",
    "best_label",
    "both_classes",
    "category_codes",
    "check_feature_count",
    "coupled_probabilities",
    "encode_categories",
    "entries",
    "explained_by",
    "fill_missing",
    "is_missing",
    "is_missing_value",
    "is_rejection",
    "label_at",
    "linear",
    "logistic",
    "lookup",
    "map_entries",
    "missing_string",
    "pair_probabilities",
    "pair_weights",
    "pairwise_votes",
    "parse_estimator",
    "repeat_input_check",
    "rounding_noise",
    "scaled_squares",
    "sparse_product",
    "stored_entries",
    "stored_where",
    "tree_contributions",
    "tree_sum",
    "without_stored_zeros",
]
