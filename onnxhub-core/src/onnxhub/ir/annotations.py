"""Every note that onnxhub attaches to a node or a value of the graph. None of them is written to the file."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, TypeVar

import onnx_ir as ir

from onnxhub.ir.types import Array

T = TypeVar("T")


@dataclass(frozen=True)
class Annotation(Generic[T]):
    """One kind of note, and its value where none was set."""

    key: str
    default: T

    def get(self, holder: ir.Node | ir.Value) -> T:
        value: T = holder.meta.data.get(self.key, self.default)  # UserDict.get is slow
        return value

    def set(self, holder: ir.Node | ir.Value, value: T) -> None:
        holder.meta[self.key] = value


@dataclass(frozen=True)
class Hint:
    """The arguments of one call of `Builder.hint` or `Builder.hint_thresholds`."""

    values: Array
    words: tuple[str, ...] = ()
    bounds: tuple[float, float] | None = None
    categorical: bool = False
    are_thresholds: bool = False


@dataclass(frozen=True)
class Traffic:
    """How the training rows went through the trees of a TreeEnsemble node."""

    mostly_yes: Array | None = None
    """For each split, whether most of its rows went to the `yes` child. None if the source did not record it."""
    splits_per_row: float | None = None
    """How many splits a row passed on average, in all trees."""


class Check(Enum):
    """What a guard asks of its value."""

    FAULTS = auto()
    """No item is true."""
    FINITE = auto()
    NO_INFINITY = auto()
    KNOWN_CODES = auto()
    """No item is negative. The Gather that these codes index is named after the cause."""


BEYOND_THE_FILE = "beyond the file: "
"""Starts the cause of a guard on rows for which the source has an answer that the file cannot give."""
ERROR_ANSWER = "the code answers with the error: "
OUT_OF_DOMAIN = "/out of domain"
"""Ends the cause in a node's name, if a table may well hold such values among good ones."""


@dataclass(frozen=True)
class Rule:
    """What a guard checks, and what it says."""

    check: Check
    message: str
    out_of_domain: bool = False

    def node_name(self, path: str) -> str:
        """For the node that fails. A runtime's error quotes it, and the colon tells it from other names."""
        cause = self.message if not path and ": " in self.message else f"{path or 'guard'}: {self.message}"
        return cause + OUT_OF_DOMAIN * self.out_of_domain


PATH = Annotation[str]("path", "")
"""On a node: the path of the source operator that it was built for."""
GUARD = Annotation[Rule | None]("guard", None)
"""On the node that stands for a guard until lowering."""
ANCHOR = Annotation[bool]("anchor", False)
"""On the nodes that make an output depend on the guards. Each passes its first input on."""
FOREST = Annotation[Traffic | None]("forest", None)
"""On a TreeEnsemble that holds all trees of a `tree_sum`, and whose form is yet to be chosen."""
HINTS = Annotation[tuple[Hint, ...]]("hints", ())
"""On a value: what verification should try for it."""
EDGE_TEXTS = Annotation[tuple[str, ...]]("edge texts", ())
"""On a column of strings: awkward ones to try, some of which the source may refuse."""
DOUBTED = Annotation[bool]("doubted", False)
"""On a value that marks the rows whose answer hangs on rounding or on a tie."""
PROBED = Annotation[bool]("probed", False)
"""On the sum of a forest along whose paths verification builds rows, even if no output needs that sum."""
IMPUTED = Annotation[str | None]("imputed", None)
"""On a column of strings: what has been put in place of the missing ones."""
REJECTED_GAPS = Annotation[bool]("rejected gaps", False)
"""On the mask of a column's missing strings: a step takes none of them."""
PADDED = Annotation[bool]("padded", False)
"""On a value that lowering has padded, so that a reduction of it has at least one item."""
VALUE_RANGE = Annotation[float]("value range", math.inf)
"""On an integer value: a bound on the magnitude of its items."""
CODE_POINTS = Annotation[object]("code points", None)
"""On strings: the `CodePoints` that they were spelled from."""
UNSTRIPPED = Annotation[object]("unstripped", None)
"""On the codes of texts whose outer white space was stripped: the `CodePoints` that still have it."""
TEXT_RESULTS = Annotation[dict[object, object] | None]("text results", None)
"""On strings: what the text functions have built from them, by function and arguments."""
