"""The entry point. Every onnxhub command imports it, so it imports no framework."""

from pathlib import Path

from onnxhub.plugins import Option, Options, Registry
from onnxhub_spark.folders import find_folder

registry = Registry(
    "spark",
    api=1,
    lazy=dict.fromkeys(["pyspark", "spark", "onnxhub_spark"], "onnxhub_spark.front_end"),
    options=[
        Option(
            "integer_columns", "Columns that are integers in Spark and may be null. They are fed as floats.", "list"
        ),
        Option("spark_no_ansi", "The model's SQL runs with ANSI mode off, though Spark 4 saved it.", "flag"),
        Option("spark_scratch", "Where a live Spark model is saved: a URI that the driver and executors share."),
    ],
)


@registry.loader
def load(path: Path, options: Options) -> object | None:
    return find_folder(path)
