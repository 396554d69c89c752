"""Formulas that patsy has fitted."""

from __future__ import annotations

import ast
import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import patsy

from onnxhub.ir import Array
from onnxhub_statsmodels.formulas import transforms
from onnxhub_statsmodels.formulas.allow_list import AllowList
from onnxhub_statsmodels.formulas.design import Block, Design, Factor, Use
from onnxhub_statsmodels.formulas.expressions import Expression, setting


def read_design(info: Any, frame: Any) -> Design:
    """From a DesignInfo."""
    factors = {
        key: Factor(_expression(own, set(frame.columns)), own.categories) for key, own in info.factor_infos.items()
    }
    blocks = []
    for subterms in info.term_codings.values():
        for subterm in subterms:
            contrasts = {key: np.asarray(contrast.matrix) for key, contrast in subterm.contrast_matrices.items()}
            blocks.append(Block([Use(factors[key], contrasts.get(key)) for key in subterm.factors]))
    return Design("patsy", info, blocks, frame)


def fit_again(
    formula: str, frame: Any, kept: Array, names: Sequence[str], namespace: Mapping[str, Any], allowed: AllowList
) -> tuple[Any, Any]:
    """The DesignInfo of the terms that have these columns, and its matrix for the rows that were kept."""
    terms = patsy.ModelDesc.from_formula(formula).rhs_termlist
    for term in terms:
        for factor in term.factors:
            allowed.check(factor.code)
    environment = patsy.EvalEnvironment([dict(namespace)])
    (info,) = patsy.design_matrix_builders([terms], lambda: iter([frame]), environment, patsy.NAAction())
    # `drop_cols` leaves terms out.
    wanted = [term for term, span in info.term_slices.items() if set(info.column_names[span]) <= set(names)]
    if len(wanted) < len(terms):
        info = info.subset(wanted)
    return info, patsy.build_design_matrices([info], frame[kept], return_type="dataframe")[0]


def _expression(info: Any, columns: Collection[str]) -> Expression:
    text = info.factor.name()
    if isinstance(info.factor, patsy.LookupFactor):
        return Expression(text, ast.Name(text, ast.Load()), columns, {}, lambda call: None)
    tree = ast.parse(info.state["eval_code"].strip(), mode="eval").body
    # patsy has put an object of its own in the place of each stateful transform.
    scope, objects = info.state["eval_env"].namespace, info.state["transforms"]
    names = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
    namespace = {name: scope[name] for name in names if name in scope} | objects
    return Expression(text, tree, columns, namespace, functools.partial(_transform_of, namespace))


def _transform_of(namespace: Mapping[str, Any], call: ast.Call) -> transforms.Transform | None:
    match call.func:
        case ast.Attribute(ast.Name(name), "transform") if type(namespace.get(name)).__module__.startswith("patsy."):
            state = namespace[name]
        case _:
            return None
    argument = functools.partial(setting, call, namespace=namespace)
    match type(state).__name__:
        case "Center":
            return functools.partial(transforms.centred, state._sum / state._count)
        case "Standardize":
            deviation = np.sqrt(state.current_M2 / (state.current_n - argument(3, "ddof", 0)))
            centre = state.current_mean if argument(1, "center", True) else np.zeros(1)
            return functools.partial(
                transforms.standardised, centre, deviation if argument(2, "rescale", True) else 1.0
            )
        case "BS":
            knots, degree = np.sort(state._all_knots).astype(float), int(state._degree)
            # Where an inner knot lies on the upper bound, FITPACK gives zeros there.
            is_tied = knots[-degree - 2] == knots[-1]
            has_intercept = argument(4, "include_intercept", False)
            return transforms.b_splines(knots, degree, "raise", has_intercept=has_intercept, zero_at_end=is_tied)
        case "CR" | "CC":
            return transforms.cubic_splines(state._all_knots, state._constraints, is_cyclic=state._cyclic)
        case "TE":
            return transforms.TensorProduct(state._constraints)
    return None
