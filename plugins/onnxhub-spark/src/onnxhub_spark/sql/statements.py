"""Splits a row-wise SELECT into one step for each item, and builds an item from its leaves up."""

from __future__ import annotations

import inspect
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import sqlglot
from sqlglot import exp

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub_spark.columns import Field, any_of
from onnxhub_spark.sql.faults import evaluated_fault, first_taken, own_fault
from onnxhub_spark.sql.functions import FUNCTIONS, TEXT_FUNCTIONS, cast, choose, equal
from onnxhub_spark.sql.terms import Context, Term, literal
from onnxhub_spark.stages import Stage
from onnxhub_spark.wiring import Read, Step

_CLAUSES = {"joins": "a join", "where": "a filter (WHERE)", "group": "an aggregate (GROUP BY)", "order": "ORDER BY"}
_LEAVES = (exp.Column, exp.Literal, exp.Boolean, exp.Null)
_STRUCTURE = ("case", "cast", "trycast", "paren")
_PARTS = (exp.Identifier, exp.DataType, exp.DataTypeParam)
_ALIKE = (exp.Predicate, exp.Coalesce, exp.Nullif, exp.Case, exp.If, exp.Paren)


def _with_own_log10(statement: str) -> str:
    """sqlglot reads log10(x) as log(10, x), which Spark rounds differently. A name that it does not know is kept."""
    for name, following in reversed(list(itertools.pairwise(sqlglot.tokenize(statement, read="spark")))):
        if name.token_type.name == "VAR" and name.text.lower() == "log10" and following.text == "(":
            statement = f"{statement[: name.start]}log_10{statement[name.end + 1 :]}"
    return statement


def _select(statement: str) -> Any:
    try:
        select = sqlglot.parse_one(_with_own_log10(statement), read="spark")
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise UnsupportedError(f"its statement cannot be parsed: {str(error).splitlines()[0][:200]}") from error
    if not isinstance(select, exp.Select):
        raise UnsupportedError(f"its statement is no single SELECT, but {select.key.upper()}")
    return select


def _name(node: Any) -> str:
    return str(node.name.lower() if isinstance(node, exp.Anonymous) else node.key)


def _refuse_all_but_rows(select: Any) -> None:
    clauses = {key.rstrip("_"): value for key, value in select.args.items() if value}
    faults = [_CLAUSES.get(key, key.upper()) for key in clauses if key not in ("expressions", "from", "hint")]
    table = clauses["from"].this if "from" in clauses else None
    if not isinstance(table, exp.Table) or table.name != "__THIS__":
        faults.append("a subquery or another table than __THIS__")
    elif any(value for key, value in table.args.items() if key not in ("this", "alias")) or table.alias_column_names:
        faults.append(table.sql("spark"))
    faults += (
        ["a window"]
        if select.find(exp.Window)
        else [f"an aggregate ({_name(n)})" for n in select.find_all(exp.AggFunc)]
    )
    if faults:
        raise UnsupportedError(f"its statement has {', '.join(faults)}, and a graph maps each row to one row")


def _nodes(item: Any) -> list[Any]:
    """Each after its arguments."""
    nodes = item.dfs(prune=lambda node: isinstance(node, (*_LEAVES, *_PARTS)))
    return [node for node in nodes if not isinstance(node, _PARTS)][::-1]


def _is_text(node: Any) -> bool:
    return bool(node.is_string or _name(node) in ("lower", "upper", "concat", "dpipe", "trim"))


def _likely_type(column: Any) -> str:
    """What a column's use says of its type, for when there is no sample."""
    parent = column.parent
    if isinstance(parent, exp.Connector | exp.Not) or (isinstance(parent, exp.If) and column is parent.this):
        is_condition = not (isinstance(parent, exp.If) and isinstance(parent.parent, exp.Case) and parent.parent.this)
        if is_condition:
            return "bool"
    peers = list(parent.iter_expressions())
    if isinstance(parent, exp.Case):
        peers = [branch.args["this" if column is parent.this else "true"] for branch in parent.args["ifs"]]
    if _name(parent) in TEXT_FUNCTIONS or (isinstance(parent, _ALIKE) and any(map(_is_text, peers))):
        return "string"
    return "" if isinstance(parent, exp.Is | exp.Cast) or _name(parent) in ("isnull", "isnotnull") else "float64"


def steps(stage: Stage) -> list[Step]:
    select = _select(stage["statement"])
    _refuse_all_but_rows(select)
    qualifiers, found = ("", "__this__", select.find(exp.Table).alias.lower()), []
    for item in select.expressions:
        if item.is_star:
            if any(value for key, value in item.find(exp.Star).args.items() if key.rstrip("_") != "except"):
                raise UnsupportedError(f"its statement has {item.sql('spark')}")
            continue
        body, nodes = item.unalias(), _nodes(item.unalias())
        if odd := [n for n in nodes if not isinstance(n, _LEAVES) and _name(n) not in (*FUNCTIONS, *_STRUCTURE)]:
            raise UnsupportedError(f"its statement uses {odd[-1].sql('spark')[:80]}, which has no converter")
        columns = [node for node in nodes[::-1] if isinstance(node, exp.Column)]
        if nested := [column for column in columns if column.table.lower() not in qualifiers]:
            raise UnsupportedError(f"its statement reads {nested[0].sql('spark')}, a field of a struct")
        is_copy = isinstance(body, exp.Column)
        unnamed = not is_copy and not item.alias
        name = _default_name(body) if unnamed else item.alias_or_name
        likely = {column.name: "" for column in columns}
        for column in () if is_copy else columns:
            likely[column.name] = likely[column.name] or _likely_type(column)
        reads = [Read(name, "scalar", likely=dtype or None, nullable=not is_copy) for name, dtype in likely.items()]
        found.append(Step(stage, reads, [(name, 1)], body, copies=is_copy, unnamed=unnamed))
    return found


def _default_name(node: Any) -> str:
    """As Spark names the plain cases, such as `(a + 1)`."""
    node = node.unnest()
    if isinstance(node, exp.Binary) and not isinstance(node, exp.Func):
        operator = node.sql("spark").removeprefix(node.left.sql("spark")).removesuffix(node.right.sql("spark"))
        return f"({_default_name(node.left)}{operator}{_default_name(node.right)})"
    return str(node.sql("spark"))


def _arguments(node: Any) -> list[Any]:
    given = [node.args.get(key) for key in node.arg_types]
    items = [item for value in given for item in (value if isinstance(value, list) else [value])]
    return [item for item in items if isinstance(item, exp.Expression) and not isinstance(item, _PARTS)]


def evaluate(op: Builder, step: Step, columns: Sequence[Field]) -> Field:
    context = Context(op, step.stage.version)
    named = {read.name: column for read, column in zip(step.reads, columns, strict=True)}
    terms: dict[int, Any] = {}
    for node in _nodes(step.detail):
        if isinstance(node, exp.Column):
            terms[id(node)] = Term(named[node.name].scalar, named[node.name].null)
        else:
            given = [] if isinstance(node, _LEAVES) else [terms[id(argument)] for argument in _arguments(node)]
            try:
                terms[id(node)] = _term(context, node, given)
            except UnsupportedError as error:
                raise UnsupportedError(f"in {node.sql('spark')[:80]}, {error}") from error
    if step.stage.is_ansi(op.options) and (fault := _fault(context, step.detail, terms)) is not None:
        step.rows.forbid(context.rows(fault), f"{step.detail.sql('spark')[:80]} divides by zero or overflows")
    return context.field(terms[id(step.detail)])


def _fault(context: Context, item: Any, terms: Mapping[int, Any]) -> Value | None:
    """The rows in which ANSI mode raises for this item, whose nodes have been evaluated."""
    faults: dict[int, Any] = {}
    for node in _nodes(item):
        arguments = [] if isinstance(node, _LEAVES) else _arguments(node)
        given, inner = ([found[id(argument)] for argument in arguments] for found in (terms, faults))
        if isinstance(node, exp.If) and node.arg_key == "ifs":
            faults[id(node)] = inner
        elif isinstance(node, exp.Case):
            whens = [pair for pair in zip(given, inner, strict=True) if isinstance(pair[0], list)]
            branches = [
                ((equal(context, given[0], branch[0]) if node.this else branch[0]).truth, in_test, in_value)
                for branch, (in_test, in_value) in whens
            ]
            taken = first_taken(branches, inner[-1] if node.args.get("default") else None)
            faults[id(node)] = any_of(inner[0] if node.this else None, taken)
        else:
            own = own_fault(context, _name(node), given, terms[id(node)]) if given else None
            is_never = own is None or (own.const is not None and not own.const.any())
            faults[id(node)] = any_of(None if is_never else own, evaluated_fault(_name(node), given, inner))
    fault: Value | None = faults[id(item)]
    return fault


def _term(context: Context, node: Any, given: list[Any]) -> Any:
    op = context.op
    if isinstance(node, exp.Literal):
        return literal(op, node.name, is_string=node.is_string)
    if isinstance(node, exp.Boolean | exp.Null):
        return Term(op.constant(bool(node.this))) if isinstance(node, exp.Boolean) else context.null()
    if isinstance(node, exp.Paren):
        return given[0]
    if isinstance(node, exp.Cast):
        if node.args.get("safe"):
            raise UnsupportedError("try_cast has no converter")
        return cast(context, given[0], node.to.this.name.lower(), [int(size.name) for size in node.to.expressions])
    if isinstance(node, exp.If) and node.arg_key == "ifs":
        return given
    if isinstance(node, exp.Case):
        branches = [branch for branch in given if isinstance(branch, list)]
        if node.this:
            branches = [[equal(context, given[0], key), value] for key, value in branches]
        return choose(context, branches, given[-1] if node.args.get("default") else context.null())
    function = FUNCTIONS[_name(node)]
    try:
        inspect.signature(function).bind(context, *given)
    except TypeError as error:
        raise UnsupportedError(f"the form with {len(given)} arguments has no converter") from error
    if isinstance(node, exp.Trim) and node.args.get("position"):
        raise UnsupportedError("trimming one side has no converter")
    term = function(context, *given)
    return FUNCTIONS["not"](context, term) if node.args.get("negate") else term


def carrying(statement: str, column: str) -> str:
    if any(item.is_star for item in _select(statement).expressions):
        return statement
    depth = 0
    for token in sqlglot.tokenize(statement, read="spark"):
        depth += {"L_PAREN": 1, "R_PAREN": -1}.get(token.token_type.name, 0)
        if token.token_type.name == "FROM" and re.match(r"\s*__THIS__", statement[token.end + 1 :]) and not depth:
            return f"{statement[: token.start]}, {column} {statement[token.start :]}"
    raise UnsupportedError("its statement does not select from __THIS__")
