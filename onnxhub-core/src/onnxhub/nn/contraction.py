"""Einstein sums. That of two tensors becomes a MatMul, which is faster than Einsum and which every runtime has."""

import functools
import operator
import string

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Builder, Value


def spelled_out(equation: str, operands: tuple[Value, ...]) -> tuple[list[str], str]:
    """The subscripts of each operand and of the result, with letters in place of the dots."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(operands):
        raise UnsupportedError(f"the equation {equation} is not one for {len(operands)} tensors")
    if not arrow:
        result = "..." * ("..." in left) + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    hidden = [x.rank - len(term) + 3 if "..." in term else 0 for term, x in zip(terms, operands, strict=True)]
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)[: max(hidden)]
    terms = [term.replace("...", spare[len(spare) - count :]) for term, count in zip(terms, hidden, strict=True)]
    return terms, result.replace("...", spare)


def einsum(op: Builder, equation: str, *operands: Value) -> Value:
    """NumPy's einsum, as matrix products where it can be."""
    terms, result = spelled_out(equation, operands)
    if len(terms) != 2 or any(len(set(term)) < len(term) for term in terms):
        return op.Einsum(*operands, equation=f"{','.join(terms)}->{result}")
    (a, left), (b, right) = (_summed(op, operands[i], terms[i], terms[1 - i] + result) for i in (0, 1))
    if not left or not right:
        return _arranged(op, a * b, left + right, result)
    shared = "".join(c for c in result if c in left and c in right)
    inner = "".join(c for c in left if c in right and c not in result)
    rows, columns = ("".join(c for c in result if c in own and c not in shared) for own in (left, right))
    # With nothing shared, MatMul takes any number of leading axes as they are.
    row_groups = [rows] if shared else list(rows)
    first = _grouped(op, a, left, [*shared, *row_groups, inner])
    second = _grouped(op, b, right, [*shared, inner, columns])
    product = first @ second
    if len(columns) != 1 or any(len(group) != 1 for group in row_groups):
        sizes = [op.size(product, axis) for axis in range(len(shared))]
        sizes += [op.size(a, left.index(c)) for c in rows] + [op.size(b, right.index(c)) for c in columns]
        product = op.Reshape(product, op.vector(*sizes))
    return _arranged(op, product, shared + rows + columns, result)


def _summed(op: Builder, x: Value, term: str, wanted: str) -> tuple[Value, str]:
    alone = [axis for axis, letter in enumerate(term) if letter not in wanted]
    return op.ReduceSum(x, alone, keepdims=0) if alone else x, "".join(c for c in term if c in wanted)


def _arranged(op: Builder, x: Value, term: str, order: str) -> Value:
    return op.Transpose(x, perm=[term.index(letter) for letter in order]) if term != order else x


def _grouped(op: Builder, x: Value, term: str, groups: list[str]) -> Value:
    """One axis for each group of letters."""
    y = _arranged(op, x, term, "".join(groups))
    if all(len(group) == 1 for group in groups):
        return y
    sizes = [functools.reduce(operator.mul, (op.size(x, term.index(c)) for c in group), 1) for group in groups]
    return op.Reshape(y, op.vector(*sizes))
