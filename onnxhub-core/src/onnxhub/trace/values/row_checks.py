"""Checks on a tensor of rows: where the code would raise, and where the file must fail."""

from onnxhub.ir import Value
from onnxhub.trace.flow.state import is_tracing, running
from onnxhub.trace.values.unknown import error_of


def require(holds: Value, message: str, kind: type[Exception] = ValueError) -> None:
    """Raises for the rows where not all of `holds` is true. A plugin may compute with arrays outside any trace."""
    if is_tracing():
        running().raise_where(running().test(~holds), error_of(kind, message))
    else:
        holds.op.require(holds, message)


def limit(holds: Value, message: str) -> None:
    """Makes the file fail where not all of `holds` is true, though the code has an answer there."""
    if is_tracing():
        running().fail_where(running().test(~holds), message)
    else:
        holds.op.require(holds, message)
