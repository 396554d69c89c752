"""After a mismatch: which operator is the first whose result differs from the source's."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from onnxhub.ir import STRING, Array, Operator, Table, Value, Variable
from onnxhub.ir.answers import OperatorAnswers
from onnxhub.ir.tables import Unread
from onnxhub.progress import log
from onnxhub.verify.batches import Feeds
from onnxhub.verify.comparison import compare, plain, working_precision
from onnxhub.verify.inner_values import InnerValues


class _Checkpoint(NamedTuple):
    operator: Operator
    ours: Value
    theirs: object


def first_divergence(
    inner: InnerValues,
    operators: Sequence[Operator],
    results: Mapping[Variable, object],
    source_steps: Callable[[Feeds], Mapping[Variable, object]],
    feeds: Feeds,
    missing_string: str,
) -> Operator | None:
    """`results` are what the operators were converted to, and `source_steps` gives the source's own."""
    try:
        with warnings.catch_warnings(action="ignore"):
            checkpoints = list(_checkpoints(operators, results, source_steps(feeds)))
        if not checkpoints:
            return None
        actual = inner.reader([checkpoint.ours.raw for checkpoint in checkpoints])(feeds)
        for checkpoint, ours in zip(checkpoints, actual, strict=True):
            if _diverges(checkpoint, plain(ours), missing_string):
                return checkpoint.operator
    except Exception as error:  # the mismatch itself must still be reported
        log.debug("the first diverging step could not be found", exc_info=error)
    return None


def _checkpoints(
    operators: Sequence[Operator], results: Mapping[Variable, object], seen: Mapping[Variable, object]
) -> Iterator[_Checkpoint]:
    for operator in operators:
        for variable in operator.outputs:
            if variable in seen and variable in results:
                for ours, theirs in _comparable(results[variable], seen[variable]):
                    yield _Checkpoint(operator, ours, theirs)


def _comparable(ours: object, theirs: object) -> Iterator[tuple[Value, object]]:
    """The tensors in a converter's result, each with the source's counterpart."""
    if isinstance(theirs, Mapping):
        if isinstance(ours, OperatorAnswers):
            for method, result in ours.built.items():
                if method in theirs:
                    yield from _comparable(result, theirs[method])
    elif isinstance(ours, Table):
        is_read = ours.blocks and not any(isinstance(block, Unread) for block in ours.blocks)
        if is_read and len({dtype == STRING for dtype in ours.dtypes}) == 1:
            yield ours.tensor(), theirs
    elif isinstance(x := getattr(ours, "value", ours), Value) and not x.type.sequence:
        yield x, theirs


def _diverges(checkpoint: _Checkpoint, ours: Array, missing_string: str) -> bool:
    expected = plain(checkpoint.theirs)
    if ours.size != expected.size:
        return True
    precision = working_precision(checkpoint.ours.raw)
    return bool(compare(ours, expected.reshape(ours.shape), precision, missing=missing_string).differs.any())
