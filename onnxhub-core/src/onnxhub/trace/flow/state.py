"""The trace that is running: which rows are at the current instruction, and where the others wait or have failed."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub.ir.writer import Guard
from onnxhub.trace.flow.conditions import ALWAYS, NEVER, Condition, Logic
from onnxhub.trace.flow.heap import Heap, Version
from onnxhub.trace.flow.lanes import Lanes

Interpret = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]
"""Runs a Python function on these arguments and keywords."""


_MODELS_NOISE = 1e-6


class DeadEnd(BaseException):
    """No row is left on the running path: all have raised, returned or jumped."""


class Refusal(UnsupportedError):
    """A refusal that knows its place in the user's code."""

    def __init__(self, place: str, cause: str) -> None:
        super().__init__(f"{place}: {cause}")


class Handler(NamedTuple):
    """Where an exception goes."""

    position: int
    depth: int
    """How much of the stack it keeps."""
    padding: int
    """How many items lie between those and the exception."""


class Path(NamedTuple):
    """Rows that wait at an instruction."""

    reach: Condition
    version: Version
    stack: tuple[Any, ...]
    is_raising: bool = False


@dataclass(eq=False)
class Activation:
    """What other code needs to know of a running call."""

    caller: Activation | None = None
    stack: list[Any] = field(default_factory=list)
    handler: Handler | None = None
    """That of the current instruction."""
    place: tuple[str, int] | None = None
    """The file and line, if it is the user's code."""
    only_tests: bool = False
    """Whether it is `any` or `all`. Over the rows, each row gets the answer that it would get alone."""
    is_generator: bool = False
    waiting: dict[int, list[Path]] = field(default_factory=dict)

    def wait(self, position: int, path: Path) -> None:
        self.waiting.setdefault(position, []).append(path)


class Failure(NamedTuple):
    """Rows for which the file must fail."""

    reach: Condition
    error: BaseException | None
    """What the code raises for them. It is None where the code has an answer that the file cannot give."""
    message: str
    place: str
    only_for: Value | None = None
    """It counts only if an answer depends on this value, which the code may merely log."""
    guard: Guard | None = None
    """A model's own. Only those of the rows fail that it fails for."""


class Trace:
    def __init__(self, op: Builder, rows: Lanes, interpret: Interpret) -> None:
        self.interpret = interpret
        self.steps = 0
        self.op = op
        self.logic = Logic(op)
        self.heap = Heap()
        self.rows = rows
        self.lanes = rows
        """Those of the loop whose body is running."""
        self.array_lanes = rows
        """What the first axis stands for, of the arrays that a rule is working on."""
        self.cleanup = contextlib.ExitStack()
        self.reach = ALWAYS
        self.activation: Activation | None = None
        self.activations: list[Activation] = []
        """All calls that have not ended. A generator and the loop that takes its items are not caller and callee."""
        self.failures: list[Failure] = []
        self.models_errors: dict[int, Guard] = {}
        """The guard behind each exception that a model has raised."""
        self.has_model = False
        self.is_in_row = False
        """Whether the code is working on one row."""
        self.stored_by_row: set[int] = set()
        """The arrays and frames that a loop over the rows has written to at its own row."""
        self.stand_ins: list[Callable[[object, bool], object]] = []
        """Each may give a stand-in for a function with no rule, such as a model's. It is told if there is data."""
        self.shared: dict[Any, Any] = {}
        """What the modules above keep for the length of the trace, under a class or function of their own."""
        self._has_read = False
        self._origins: dict[int, tuple[BaseException, str]] = {}

    @property
    def place(self) -> str:
        """The line of the user's code that is running, or an empty string."""
        activation = self.activation
        while activation is not None and activation.place is None:
            activation = activation.caller
        if activation is None:
            return ""
        return "{}, line {}".format(*activation.place or ())

    @property
    def has_handler(self) -> bool:
        """Whether the code may catch an exception here."""
        return self._catcher() is not None

    def _catcher(self) -> Activation | None:
        """The innermost call whose current instruction has a handler."""
        activation = self.activation
        while activation is not None and activation.handler is None:
            activation = activation.caller
        return activation

    def _leaves_a_generator(self) -> bool:
        """Whether an exception does so on its way to the handler."""
        activation = self.activation
        while activation is not None and activation.handler is None:
            if activation.is_generator:
                return True
            activation = activation.caller
        return False

    def path(self, *stack: object) -> Path:
        return Path(self.reach, self.heap.seal(), stack)

    def resume(self, path: Path) -> None:
        """Makes a path the running one."""
        self.reach = path.reach
        self.heap.go_to(path.version)

    def narrow(self, condition: Condition) -> None:
        """Goes on with the rows for which the condition holds."""
        self.reach &= condition
        if self.reach is NEVER:
            raise DeadEnd

    def raise_where(self, condition: Condition, error: BaseException) -> None:
        """Sends these rows to their handler. Without one, they fail."""
        if not self.reach.meets(condition):
            return
        reach = self.reach & condition
        if isinstance(error, StopIteration) and self._leaves_a_generator():
            error = RuntimeError("generator raised StopIteration")
        _, place = self._origins.setdefault(id(error), (error, self.place))
        activation = self._catcher()
        if activation is None or activation.handler is None:
            self.failures.append(Failure(reach, error, "", place))
        else:
            position, depth, padding = activation.handler
            stack = (*activation.stack[:depth], *[None] * padding, error)
            activation.wait(position, Path(reach, self.heap.seal(), stack, is_raising=True))
        self.narrow(~condition)

    def fail_where(self, condition: Condition, message: str, only_for: Value | None = None) -> None:
        """For rows whose answer the file cannot give. No `except` catches that."""
        if self.reach.meets(condition):
            self.failures.append(Failure(self.reach & condition, None, message, self.place, only_for))

    @contextlib.contextmanager
    def arrays_on(self, lanes: Lanes) -> Iterator[None]:
        """For a rule that works on arrays whose first axis is these lanes, and not the rows."""
        outer, self.array_lanes = self.array_lanes, lanes
        try:
            yield
        finally:
            self.array_lanes = outer

    def note_read(self, column: Value) -> None:
        """To count the rows by this one makes no other column an input."""
        if not self._has_read and column.dims[0] == "N" and not self.op.writer.in_body:
            self._has_read = True
            self.rows.example = lambda: column

    @contextlib.contextmanager
    def guards_taken(self) -> Iterator[list[Guard]]:
        """Takes the guards that are built meanwhile out of the graph, since they know nothing of branches."""
        block = self.op.writer.block
        outer, block.guards = block.guards, {}
        taken: list[Guard] = []
        try:
            yield taken
        finally:
            taken += block.guards.values()
            block.guards = outer

    @contextlib.contextmanager
    def guards_as_limits(self, lanes: Lanes | None = None) -> Iterator[None]:
        """For a function whose guards have an entry for each lane."""
        with self.guards_taken() as guards:
            yield
        for guard in guards:
            self.fail_where(self.test(guard.x, lanes), guard.rule.message)

    def doubt_rounding(self, scaled: Value, lanes: Lanes | None = None, *, at: float = 0.5) -> None:
        """For a number that is about to be made whole. A model's last digits differ by runtime, and may decide that."""
        if self.has_model and scaled.dtype.kind == "f" and (lanes or self.array_lanes) is self.rows:
            x = self.rows.filled(scaled).astype("float64") - at
            self.op.doubt(abs(x - self.op.Round(x)) <= abs(x) * _MODELS_NOISE)

    def test(self, mask: Value, lanes: Lanes | None = None) -> Condition:
        """The condition that a mask holds anywhere in a lane."""
        if mask.rank > 1:
            counts = self.op.ReduceSum(mask.astype("int32"), list(range(1, mask.rank)), keepdims=0)
            mask = counts > 0
        return self.logic.test(mask, lanes or self.array_lanes)


_RUNNING = contextvars.ContextVar[Trace]("trace")
running = _RUNNING.get


def is_tracing() -> bool:
    """False where a plugin computes with symbolic arrays in its converter."""
    return _RUNNING.get(None) is not None


@contextlib.contextmanager
def tracing(trace: Trace) -> Iterator[None]:
    """Makes it the trace that `running` gives."""
    token = _RUNNING.set(trace)
    try:
        yield
    finally:
        _RUNNING.reset(token)


def refuse(message: str) -> NoReturn:
    """Refuses the code. No `except` of the user's catches that."""
    raise UnsupportedError(message)


def throw(error: BaseException) -> NoReturn:
    """Raises for all rows of the running path."""
    running().raise_where(ALWAYS, error)
    raise DeadEnd
