"""The models that no graph can match, and why."""

from onnxhub import UnsupportedError
from onnxhub_spark.stages import Stage
from onnxhub_spark.wiring import WIRINGS, Step

_TOPICS = "it iterates from the JVM's random numbers, so no graph can give its answers"
REFUSED = {
    "LocalLDAModel": _TOPICS,
    "DistributedLDAModel": _TOPICS,
    "FPGrowthModel": "it gives each row a set of items, in an order that depends on how Spark partitions its rules",
}


def _refuse(stage: Stage) -> list[Step]:
    raise UnsupportedError(f"{stage.kind} is refused: {REFUSED[stage.kind]}. Name an earlier column with --outputs")


WIRINGS.update(dict.fromkeys(REFUSED, _refuse))
