"""The converters of classifiers, regressors, clusterings and recommenders."""

from onnxhub_spark.models import boosters, classifiers, clusters, refused, regressors, trees

__all__ = ["boosters", "classifiers", "clusters", "refused", "regressors", "trees"]
