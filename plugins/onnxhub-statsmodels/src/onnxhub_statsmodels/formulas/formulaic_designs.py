"""Formulas that formulaic has fitted."""

from __future__ import annotations

import ast
import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import formulaic
import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.utils.code import format_expr, sanitize_variable_names

from onnxhub import UnsupportedError
from onnxhub.ir import Array
from onnxhub_statsmodels.formulas import transforms
from onnxhub_statsmodels.formulas.allow_list import MODULES, AllowList
from onnxhub_statsmodels.formulas.design import Block, Design, Factor, Use
from onnxhub_statsmodels.formulas.expressions import Expression, setting


def read_design(spec: Any, frame: Any) -> Design:
    """From a ModelSpec. statsmodels' `predict` sees none of the caller's names, only its own and formulaic's."""
    factors: dict[str, Factor] = {}
    blocks = []
    for scoped_term in (scoped for term in spec.structure for scoped in term.scoped_terms):
        uses = []
        for scoped in scoped_term.factors:
            text = scoped.factor.expr
            state = spec.encoder_state[text][1]
            if text not in factors:
                factors[text] = Factor(
                    _expression(scoped.factor.factor, spec, set(frame.columns)), state.get("categories")
                )
            if "contrasts" in state:
                uses.append(Use(factors[text], _contrast(state["contrasts"], scoped.reduced)))
            else:
                uses.append(Use(factors[text], first_column=int(scoped.reduced)))
        blocks.append(Block(uses, scoped_term.scale))
    return Design("formulaic", spec, blocks, frame)


def fit_again(
    formula: str, frame: Any, kept: Array, names: Sequence[str], namespace: Mapping[str, Any], allowed: AllowList
) -> tuple[Any, Any]:
    """The ModelSpec of the terms that have these columns, in their order, and its matrix for the kept rows."""
    parsed = formulaic.Formula(formula)
    terms = getattr(parsed, "rhs", parsed)
    for factor in (factor for term in terms for factor in term.factors):
        if factor.eval_method.value == "python":
            allowed.check(*_without_backticks(factor.expr))
        elif factor.eval_method.value == "lookup" and factor.expr not in allowed.columns:
            raise UnsupportedError(f"its formula reads {factor.expr[:80]}, which is no column of its data")
    matrix = terms.get_model_matrix(frame, context=dict(namespace), drop_rows=set(np.flatnonzero(~kept).tolist()))

    # statsmodels has several ways to order the terms, and `drop_cols` leaves some out.
    places = {name: place for place, name in enumerate(names)}
    wanted = [term for term in matrix.model_spec.structure if term.columns and places.keys() >= set(term.columns)]
    wanted.sort(key=lambda term: places[term.columns[0]])
    spec = matrix.model_spec.subset([term.term for term in wanted], ordering="none")
    return spec, pd.DataFrame(matrix)[list(spec.column_names)]


def _without_backticks(code: str) -> tuple[str, dict[str, str]]:
    """Plain Python, and the column behind each name that was made up."""
    aliases: dict[str, str] = {}
    return sanitize_variable_names(code, {}, aliases), aliases


def _contrast(state: Any, is_reduced: bool) -> Array:
    one_hot = pd.DataFrame(np.eye(len(state.levels)), columns=state.levels)
    return np.asarray(state.contrasts.apply(one_hot, state.levels, reduced_rank=is_reduced, output="pandas"), float)


def _expression(factor: Any, spec: Any, columns: Collection[str]) -> Expression:
    transform_of = functools.partial(_transform_of, spec.transform_state)
    if factor.eval_method.value == "lookup":
        return Expression(factor.expr, ast.Name(factor.expr, ast.Load()), columns, {}, transform_of)
    code, aliases = _without_backticks(factor.expr)
    return Expression(
        factor.expr, ast.parse(code, mode="eval").body, columns, TRANSFORMS | MODULES, transform_of, aliases
    )


def _transform_of(states: Mapping[str, Any], call: ast.Call) -> transforms.Transform | None:
    name = call.func.id if isinstance(call.func, ast.Name) else ""
    state = states.get(format_expr(call))
    if name == "Q" or not (state is not None or hasattr(TRANSFORMS.get(name), "__is_stateful_transform__")):
        return None
    state = state if state is not None else states[format_expr(call).replace('"', '\\\\"')]
    argument = functools.partial(setting, call, namespace={})
    match name:
        case "center" | "scale" | "standardize":
            centre, scale = state["center"], state["scale"]
            return functools.partial(
                transforms.standardised, 0 if centre is None else centre, 1 if scale is None else scale
            )
        case "poly" if argument(2, "raw", False):
            return functools.partial(transforms.powers, argument(1, "degree", 1))
        case "poly":
            shifts, norms = ([float(state[key][k]) for k in sorted(state[key])] for key in ("alpha", "norms2"))
            return functools.partial(transforms.orthogonal_polynomials, shifts, norms)
        case "bs":
            knots, degree = np.array(state["knots"], float), argument(3, "degree", 3)
            has_intercept = argument(4, "include_intercept", False)
            outside = argument(7, "extrapolation", "raise")
            return replace(
                transforms.b_splines(knots, degree, outside, has_intercept=has_intercept), keeps_float32=True
            )
        case "cr" | "cs" | "cc":
            outside = argument(7, "extrapolation", "extend")
            return transforms.cubic_splines(
                np.array(state["knots"]), state["constraints"], outside, is_cyclic=state["cyclic"]
            )
    raise UnsupportedError(f"the formula's transform {ast.unparse(call.func)} has no converter")
