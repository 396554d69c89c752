"""SQLTransformer. sqlglot is imported only for a pipeline that has one."""

from onnxhub.ir import Builder
from onnxhub_spark.columns import Field
from onnxhub_spark.stages import Stage
from onnxhub_spark.wiring import Step, converts


def _steps(stage: Stage) -> list[Step]:
    from onnxhub_spark.sql.statements import steps

    return steps(stage)


@converts("SQLTransformer", wiring=_steps)
def select_item(op: Builder, step: Step, *columns: Field) -> Field:
    from onnxhub_spark.sql.statements import evaluate

    return evaluate(op, step, columns)


def carrying(statement: str, column: str) -> str:
    """The statement, made to pass one more column through."""
    from onnxhub_spark.sql.statements import carrying

    return carrying(statement, column)
