"""The converters of `pyspark.ml.feature`."""

from onnxhub_spark.features import assembling, categories, hashing, numbers, text, vectors

__all__ = ["assembling", "categories", "hashing", "numbers", "text", "vectors"]
