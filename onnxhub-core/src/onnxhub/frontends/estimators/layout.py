"""What an estimator takes, and from that the columns of the graph's input."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from onnxhub import limits
from onnxhub.errors import OnnxHubError, UsageError
from onnxhub.frontends.estimators.inputs import InputColumns
from onnxhub.ir import Builder, TensorType
from onnxhub.ir.types import DType, as_dtype
from onnxhub.options import InputSpec


@dataclass(frozen=True)
class Layout:
    """What an estimator takes, where `feature_names_in_`, `n_features_in_` and the sample do not tell."""

    names: Sequence[str] | None = None
    """Empty if the model has no names, whatever its `feature_names_in_` says."""
    width: int | None = None
    flat: bool = False
    """One value per row: the input is `X[N]`."""
    apart: bool = False
    """One input for each name, always."""
    tensor: TensorType | None = None
    """The input is this one tensor, and reaches the converter as a Value."""
    native: Callable[[Any], Any] | None = None
    """Turns the frame or array that verification makes into what the model's methods take."""
    objects: Mapping[str, object] = field(default_factory=dict)
    """The columns that the model saw as Python objects, each with what it saw for a missing value."""
    records: bool = False
    """The model takes a list of dicts, from which a missing string is absent. `native` gets that list."""


def column_names(model: object, layout: Layout) -> list[str] | None:
    """The names by which the model knows its columns, if it does."""
    names = layout.names
    if names is None:
        names = getattr(model, "feature_names_in_", None)
    # Some libraries note the columns' numbers as the names of an array's.
    if names is None or all(isinstance(name, int) and name == position for position, name in enumerate(names)):
        return None
    return [str(name) for name in names]


def input_columns(op: Builder, model: object, layout: Layout) -> InputColumns:
    """Puts together what the model, `--inputs` and the sample say of the columns."""
    specs, sample = op.options.inputs, op.context.sample
    names = column_names(model, layout)
    # One item of --inputs that names no column stands for the whole matrix.
    matrix = specs[0] if len(specs) == 1 and specs[0].name not in (names or ()) else None

    width = len(names) if names else _recorded_width(model, layout)
    flat = layout.flat or (width is None and sample is not None and sample.flat)
    if width is None:
        width = _given_width(op, matrix)
    if width > limits.COLUMNS:
        raise OnnxHubError(
            f"the model takes {width:,} columns, and the limit for a file's input is {limits.COLUMNS:,}:"
            " convert it in a pipeline with the step that makes them"
        )
    titles = names or [f"x{position}" for position in range(width)]
    if not names and not matrix and len(specs) == width:
        titles = [spec.name for spec in specs]
    _check_specs(specs, matrix, titles, flat)

    stated = _stated_dtypes(specs, matrix, titles)
    dtypes = _known_dtypes(op, names, titles)
    for position, dtype in stated.items():
        dtypes[position] = dtype
    levels = {} if sample is None else {name: sample.categories[name] for name in titles if name in sample.categories}
    return InputColumns(
        op,
        titles,
        dtypes,
        named=bool(names),
        apart=layout.apart or bool(specs and not matrix) or bool(levels),
        whole_name=matrix.name if matrix else "X",
        flat=flat,
        rows=next((spec.shape[0] for spec in specs if spec.shape and spec.shape[0] is not None), "N"),
        stated=frozenset(stated),
        levels=levels,
    )


def _recorded_width(model: object, layout: Layout) -> int | None:
    if layout.width:
        return layout.width
    if layout.flat:
        return 1
    return getattr(model, "n_features_in_", None) or None  # some models say 0 once they have been pickled


def _given_width(op: Builder, matrix: InputSpec | None) -> int:
    if matrix and matrix.shape and isinstance(matrix.shape[-1], int):
        return matrix.shape[-1]
    if len(op.options.inputs) > 1:
        return len(op.options.inputs)
    if op.context.sample is not None:
        return op.context.sample.width
    raise OnnxHubError("the model does not say how many columns it takes: give --sample, or --inputs X[N,COLUMNS]")


def _check_specs(specs: Sequence[InputSpec], matrix: InputSpec | None, titles: Sequence[str], flat: bool) -> None:
    wanted: tuple[str | int, ...] = ("N", len(titles) if matrix else 1)
    if flat:
        wanted = ("N",)
    for spec in specs:
        if not matrix and spec.name not in titles:
            raise UsageError(f"the model has no column {spec.name!r}: it has {', '.join(titles[:20])}")
        if not TensorType(bool, wanted).admits(TensorType(bool, spec.shape)):
            raise UsageError(f"the input {spec.name} must have the shape [{','.join(map(str, wanted))}]")


def _stated_dtypes(specs: Sequence[InputSpec], matrix: InputSpec | None, titles: Sequence[str]) -> dict[int, DType]:
    """What `--inputs` says, by position."""
    by_name = {spec.name: spec for spec in specs}
    stated = {}
    for position, title in enumerate(titles):
        spec = matrix or by_name.get(title)
        if spec and spec.dtype:
            stated[position] = as_dtype(spec.dtype)
    return stated


def _known_dtypes(op: Builder, names: Sequence[str] | None, titles: Sequence[str]) -> list[DType | None]:
    """What the sample shows, or else what was saved with the model."""
    dtypes: list[DType | None] = [None] * len(titles)
    if op.context.sample is not None:
        dtypes = op.context.sample.dtypes(names, len(titles))
    for position, title in enumerate(titles):
        saved = op.context.input_dtypes.get(title if names else "")
        if dtypes[position] is None and saved:
            dtypes[position] = as_dtype(saved)
    return dtypes
