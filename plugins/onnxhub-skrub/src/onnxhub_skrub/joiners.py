"""The transformers that add the columns of a table which they keep: by equal keys, or by predicting from the keys."""

from __future__ import annotations

from typing import Any

import pandas as pd
import skrub

from onnxhub.ir import Answers, Builder, Table, Variable
from onnxhub.plugins import Scope
from onnxhub.trace import trace
from onnxhub_skrub.parts import check_fitted, columns, named, transformed
from onnxhub_skrub.plugin import registry


def in_pandas(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    return pd.DataFrame(table.to_dict(as_series=False))


def looked_up(keys: Table, table: pd.DataFrame, key_names: list[str]) -> Table:
    """The table's other columns, from the row that has these keys. They are missing where there is none."""
    # Numbers for names keep the two sides apart.
    on = [f"key{place}" for place in range(len(key_names))]
    others = table.drop(columns=key_names)
    others.columns = [f"value{place}" for place in range(others.shape[1])]
    right = pd.concat([table[key_names].set_axis(on, axis=1), others], axis=1).dropna(subset=on)
    joined = trace(lambda left: left.merge(right, how="left", on=on), named(keys, on))
    return joined.select(range(len(on), joined.width))


def _with_aggregates(op: Builder, model: Any, x: Table, aggregates: Any, key_names: list[str]) -> Table:
    x = transformed(op, model._main_check_input, x, "check_input")
    added = looked_up(columns(x, model._main_key), in_pandas(aggregates), key_names)
    return named(Table.concat([x, added]), model.all_outputs_)


@registry.converter(skrub.AggJoiner, takes="tables")
def aggregate_joiner(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "aggregated_aux_table_")
    return _with_aggregates(op, model, x, model.aggregated_aux_table_, model._aux_key)


@registry.converter(skrub.AggTarget, takes="tables")
def target_aggregates(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "aggregated_y_")
    return _with_aggregates(op, model, x, model.aggregated_y_, model._main_key)


@registry.parser(skrub.MultiAggJoiner)
def aggregate_joiners(scope: Scope, model: Any, x: Variable) -> Variable:
    check_fitted(model, "agg_joiners_")
    for place, joiner in enumerate(model.agg_joiners_):
        x = scope.parse(joiner, x, name=str(place))
    return x


@registry.converter(skrub.InterpolationJoiner, takes="tables")
def interpolation_joiner(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "estimators_")
    keys = transformed(op, model.vectorizer_, named(columns(x, model._main_key), model._aux_key), "vectorizer")
    parts = [x]
    for fitted in model.estimators_:
        predicted = op.convert(fitted["estimator"], keys, str(fitted["columns"][0]))
        table = predicted.table("predict") if isinstance(predicted, Answers) else Table.of(predicted)
        parts.append(named(table, [f"{name}{model.suffix}" for name in fitted["columns"]]))
    return Table.concat(parts)
