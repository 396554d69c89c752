"""The converters of classifiers, regressors, clusterings and recommenders."""

from onnxhub_spark.models import classifiers, clusters, refused, regressors, trees

__all__ = ["classifiers", "clusters", "refused", "regressors", "trees"]
