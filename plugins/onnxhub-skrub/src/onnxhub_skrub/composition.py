"""The transformers that choose columns and hand them to others. TableVectorizer is a chain of these."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import skrub
from skrub._apply_to_each_col import ApplyToEachCol
from skrub._apply_to_sub_frame import ApplyToSubFrame
from skrub._check_input import CheckInputDataFrame
from skrub._single_column_transformer import is_single_column_transformer
from skrub._table_vectorizer import PassThrough

from onnxhub.ir import Builder, Table, Variable
from onnxhub.plugins import Scope
from onnxhub_skrub.parts import check_fitted, columns, named, transformed
from onnxhub_skrub.plugin import registry


@registry.parser(skrub.TableVectorizer, skrub.Cleaner)
def chain(scope: Scope, model: Any, x: Variable) -> Variable:
    check_fitted(model, "_pipeline")
    for _, step in model._pipeline.steps:
        x = scope.parse(step, x, name=type(getattr(step, "transformer", step)).__name__)
    return x


@registry.parser(skrub.ApplyToCols)
def apply_to_columns(scope: Scope, model: Any, x: Variable) -> Variable:
    check_fitted(model, "_wrapped_transformer")
    return scope.parse(model._wrapped_transformer, x)


@registry.converter(CheckInputDataFrame, takes="tables")
def check_input(op: Builder, model: Any, x: Table) -> Table:
    return named(x, model.feature_names_out_)


@registry.converter(ApplyToEachCol, takes="tables")
def each_column(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "transformers_")
    x = named(x, model.all_inputs_)
    transformers = [model.transformers_.get(name) for name in model.all_inputs_]
    is_kept = [
        transformer is None or (_does_nothing(transformer, dtype) and not model.keep_original)
        for transformer, dtype in zip(transformers, x.dtypes, strict=True)
    ]
    parts = []
    # A run of columns that stay as they are is taken whole, so that a one-hot block stays one code.
    for kept, run in itertools.groupby(range(x.width), is_kept.__getitem__):
        if kept:
            parts.append(x.select(list(run)))
            continue
        for position in run:
            column, transformer = x.select([position]), transformers[position]
            if model.keep_original:
                parts.append(column)
            given = column.replace(flat=is_single_column_transformer(transformer))
            parts.append(transformed(op, transformer, given, str(model.all_inputs_[position])))
    return named(Table.concat(parts), model.all_outputs_)


def _does_nothing(transformer: object, dtype: np.dtype[Any] | None) -> bool:
    if type(transformer) is skrub.ToFloat:
        return dtype is not None and dtype == np.float32
    return type(transformer) is PassThrough


@registry.converter(ApplyToSubFrame, takes="tables")
def sub_frame(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "transformer_")
    x = named(x, model.all_inputs_)
    used = model.used_inputs_
    parts = [x if model.keep_original else columns(x, [name for name in model.all_inputs_ if name not in used])]
    if used:
        parts.append(transformed(op, model.transformer_, columns(x, used), "transformer"))
    return named(Table.concat(parts), model.all_outputs_)


@registry.converter(skrub.SelectCols, takes="tables")
def select_columns(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "columns_")
    return columns(x, model.columns_)


@registry.parser(skrub.DropSimilar)
def drop_similar(scope: Scope, model: Any, x: Variable) -> Variable:
    check_fitted(model, "_dropper")
    return scope.parse(model._dropper, x)


@registry.converter(skrub.DropCols, takes="tables")
def drop_columns(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "kept_cols_")
    return columns(x, model.kept_cols_)
