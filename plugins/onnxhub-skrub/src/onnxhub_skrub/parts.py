"""What skrub's converters share: inner transformers, columns by name, and texts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Answers, Builder, Sparse, Table, Value
from onnxhub.ml import check_feature_count


def transformed(op: Builder, transformer: object, x: Table, name: str) -> Table:
    """What `transformer.transform(x)` gives, whichever plugin converts it."""
    result = op.convert(transformer, x, name)
    if isinstance(result, Answers):
        return result.table()
    return Table.of(result)


def term_counts(op: Builder, vectorizer: object, texts: Value, name: str) -> Sparse:
    """What a fitted CountVectorizer or HashingVectorizer makes of string `[N]`, in float64."""
    (counts,) = transformed(op, vectorizer, Table.of(texts), name).parts(np.float64)
    assert isinstance(counts, Sparse)
    return counts


def check_fitted(model: object, attribute: str) -> None:
    if not hasattr(model, attribute):
        raise UnsupportedError(f"this {type(model).__name__} is not fitted: call fit before you save it")


def named(x: Table, names: Sequence[object]) -> Table:
    check_feature_count(len(names), x.width)
    return x.replace(names=[str(name) for name in names], flat=False, sparse=False)


def named_as_set(model: Any, x: Table) -> Table:
    """With the model's names if `set_output` has made it give frames."""
    if getattr(model, "_sklearn_output_config", {}).get("transform", "default") == "default":
        return x
    return named(x, model.get_feature_names_out())


def columns(x: Table, names: Sequence[object]) -> Table:
    if x.names is None:
        raise UnsupportedError("it picks columns by name, and its input has none: give a sample with the names")
    return x.select([str(name) for name in names])


def as_texts(op: Builder, x: Table, position: int = 0) -> Value:
    """A column as `str` spells its values, `[N, 1]`."""
    dtype = x.dtypes[position]
    if dtype is None or dtype == STRING:
        return x.column(position, STRING)
    if dtype == np.bool_:
        return op.Gather(np.array(["False", "True"], object), x.column(position).astype(np.int64))
    if dtype.kind not in "iu":
        raise UnsupportedError(f"it makes text of a column of {dtype}, which has no converter: give it as strings")
    return x.column(position).astype(np.int64).astype(STRING)
