"""Converts the transformers that another one holds."""

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Builder, Table


def transformed(op: Builder, transformer: object, x: Table, name: str) -> Table:
    """What `transformer.transform(x)` gives, whichever plugin converts it."""
    result = op.convert(transformer, x, name)
    if isinstance(result, Answers):
        return result.table()
    return Table.of(result)


def check_fitted(model: object, attribute: str) -> None:
    if not hasattr(model, attribute):
        raise UnsupportedError(f"this {type(model).__name__} is not fitted: call fit before you save it")
