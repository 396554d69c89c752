"""The converters. Nearly every encoder is a table with a row of codes for each category."""

from __future__ import annotations

import copy
import functools
from collections.abc import Hashable
from typing import Any

import category_encoders
import numpy as np
from category_encoders import wrapper

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Sparse, Table, Value, Variable
from onnxhub.ml import encode_categories, is_missing, missing_string
from onnxhub.plugins import Scope
from onnxhub_category_encoders import texts, with_intercept
from onnxhub_category_encoders.columns import (
    assembled,
    column_text,
    input_places,
    named,
    require_present,
    with_input_names,
)
from onnxhub_category_encoders.plugin import registry
from onnxhub_category_encoders.tabulation import Encoding, tabulate

_TABULATED = (
    "BackwardDifference BaseN Binary CatBoost Count CountTarget Gray Helmert JamesStein LeaveOneOut MEstimate OneHot "
    "Ordinal Polynomial Quantile RankHot Sum Summary Target WOE"
)
_CLASSES = [getattr(category_encoders, f"{name}Encoder") for name in _TABULATED.split()]
_GLMM = "category_encoders.glmm.GLMMEncoder"  # by name, since its module needs statsmodels

LIMITS = {
    "HashingEncoder": "`hash_method='md5'`; columns of strings or integers; None is hashed as NaN is",
    "MultiHotEncoder": "no `min_group_size`",
    "OrdinalEncoder": "no function as `handle_unknown`",
}
"""What the support table says beside a class."""

registry.converter(category_encoders.HashingEncoder, takes="tables")(texts.hashing)
registry.converter(category_encoders.MultiHotEncoder, takes="tables")(texts.multi_hot)


@registry.converter(*_CLASSES, _GLMM, takes="tables")
def tabulated(op: Builder, encoder: Any, x: Table) -> Table:
    encoder = with_input_names(encoder, x)
    positions = input_places(encoder, x)
    if isinstance(encoder, category_encoders.OrdinalEncoder) and callable(encoder.handle_unknown):
        raise UnsupportedError("its handle_unknown is a function of the value: use a number or 'value'")
    if getattr(encoder, "composite_members_", None):
        return _with_composites(op, encoder, x)
    try:
        encodings, names = tabulate(encoder)
    except AttributeError as error:
        raise UnsupportedError(
            f"this {type(encoder).__name__} lacks its {error.name}, which the installed release needs: fit it again"
        ) from error

    encoded = []
    for column, encoding in encodings.items():
        if encoding.names:
            codes = _encoded(op, x, positions[column], column, encoding)
            encoded.append(named(Table([codes]), encoding.names))
    if isinstance(encoder, with_intercept.WithIntercept) and encoded:
        ones = op.full([op.size(encoded[0].column(0), 0), 1], 1, np.int64)
        encoded.append(named(Table([ones]), ["intercept"]))
    return assembled(encoder, x, encoded, names)


def _encoded(op: Builder, x: Table, position: int, column: Hashable, encoding: Encoding) -> Value | Sparse:
    categories, codes, unknown = encoding.categories, encoding.codes, encoding.unknown
    dtype = x.dtypes[position]
    may_be_missing = dtype is None or dtype.kind not in "biu"
    if may_be_missing and encoding.missing is not None:
        categories = np.append(categories, np.nan)
        codes = np.vstack([codes, encoding.missing])
    every_row = codes if unknown is None else np.vstack([codes, unknown])

    result: Value | Sparse
    if _is_one_hot(every_row):
        unknown_slot = None if unknown is None else _slots(unknown)
        slots = encode_categories(op, x, position, categories, _slots(codes), unknown_slot)
        result = Sparse(slots, None, codes.shape[1], every_row.dtype)
    else:
        result = encode_categories(op, x, position, categories, codes.astype(every_row.dtype), unknown)[:, 0]
    if may_be_missing and encoding.missing is None:
        require_present(op, x.column(position), column)
    return result


def _is_one_hot(rows: Array) -> bool:
    return rows.shape[1] > 1 and bool(np.isin(rows, [0, 1]).all() and (rows.sum(axis=1) <= 1).all())


def _slots(rows: Array) -> Array:
    """Where each row has its 1. A row of zeros has the slot past the last."""
    return np.asarray(np.where(rows.any(axis=-1), rows.argmax(axis=-1), rows.shape[-1]))


def _with_composites(op: Builder, encoder: Any, x: Table) -> Table:
    """Joins the columns of each composite, and encodes the result as the encoder does any other column."""
    positions = input_places(encoder, x)
    joined = []
    for members in encoder.composite_members_.values():
        parts = [column_text(x, positions[member], member) for member in members]
        any_missing = functools.reduce(op.Or, [is_missing(op, part) for part in parts])
        text = functools.reduce(lambda left, right: left + "|" + right, parts)
        joined.append(op.Where(any_missing, missing_string(op), text))

    plain = copy.copy(encoder)
    plain.composite_members_, plain.return_df = {}, True
    plain.feature_names_in_ = [*encoder.feature_names_in_, *encoder.composite_members_]
    plain.n_features_in_ = plain._dim = len(plain.feature_names_in_)
    result = tabulated(op, plain, Table([*x.blocks, *joined]))
    return assembled(encoder, x, [result], encoder.feature_names_out_)


@registry.parser(wrapper.NestedCVWrapper)
def nested(scope: Scope, model: Any, x: Variable) -> Variable:
    return scope.parse(model.feature_encoder, x, name="feature_encoder")


@registry.parser(wrapper.PolynomialWrapper)
def parse_per_class(scope: Scope, model: Any, x: Variable) -> Variable:
    if not model.feature_encoders:
        raise UnsupportedError("this PolynomialWrapper is not fitted: call fit before you save it")
    return scope.add(model, *(scope.parse(part, x, name=str(label)) for label, part in model.feature_encoders.items()))


@registry.converter(wrapper.PolynomialWrapper, takes="tables")
def per_class(op: Builder, model: Any, *results: Table) -> Table:
    """The columns that are not encoded, then the encoded ones for each class."""
    parts = []
    for (label, encoder), result in zip(model.feature_encoders.items(), results, strict=True):
        encoded = [str(column) for column in encoder.cols]
        parts.append(result.select(encoded).replace(names=[f"{name}_{label}" for name in encoded]))
    others = [position for position, name in enumerate(result.names or ()) if name not in encoded]
    return Table.concat([result.select(others), *parts])
