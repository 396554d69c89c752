"""Imports every family of estimators, each of which registers itself."""

from onnxhub_sklearn import front_end, refusals, user_code
from onnxhub_sklearn.composition import calibration, ensembles, iterative_imputer, multiclass, pipelines
from onnxhub_sklearn.decomposition import factorisations, kernel_maps, projections, sparse_codes
from onnxhub_sklearn.predictors import baselines, bayes, boosting, clusters, kernel_machines, linear, neighbours, trees
from onnxhub_sklearn.preprocessing import (
    distributions,
    encoders,
    expansions,
    imputers,
    records,
    scalers,
    selection,
    text,
)

__all__ = [
    "baselines",
    "bayes",
    "boosting",
    "calibration",
    "clusters",
    "distributions",
    "encoders",
    "ensembles",
    "expansions",
    "factorisations",
    "front_end",
    "imputers",
    "iterative_imputer",
    "kernel_machines",
    "kernel_maps",
    "linear",
    "multiclass",
    "neighbours",
    "pipelines",
    "projections",
    "records",
    "refusals",
    "scalers",
    "selection",
    "sparse_codes",
    "text",
    "trees",
    "user_code",
]  # fmt: skip
