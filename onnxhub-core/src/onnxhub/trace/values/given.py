"""What the user's sample shows of a column of the model's input."""

from __future__ import annotations

from dataclasses import dataclass

from onnxhub.data.samples import Sample
from onnxhub.ir import Array, Table, Value
from onnxhub.ir.columns import PLAIN, LogicalType
from onnxhub.ir.tables import Unread
from onnxhub.trace.flow.state import running

_SPACES_IN_A_SENTENCE = 3


@dataclass(frozen=True)
class GivenColumn:
    logical: LogicalType = PLAIN
    values: Array | None = None
    has_nones: bool = False
    """Whether a missing value was None, not NaN."""

    @property
    def has_empty_texts_only(self) -> bool:
        """Whether it has empty strings and no missing ones, so that the empty string does not stand for those."""
        if self.values is None or self.values.dtype != object:
            return False
        items = self.values.tolist()
        return "" in items and None not in items

    @property
    def is_free_text(self) -> bool:
        """Whether it has no missing values, and mostly sentences. There, an empty text is likelier than none."""
        items = [] if self.values is None else self.values.tolist()
        if not items or not all(isinstance(item, str) for item in items):
            return False
        return sum(item.count(" ") >= _SPACES_IN_A_SENTENCE for item in items) > len(items) / 2

    @property
    def first_text(self) -> str | None:
        """The first string that is not empty."""
        items = [] if self.values is None else self.values.tolist()
        return next((item for item in items if isinstance(item, str) and item), None)


def given_column(table: Table) -> GivenColumn:
    """For a table of one column. It knows nothing unless that is an input, and there is a sample."""
    block = table.blocks[0]
    sample = table.op.context.sample
    if not isinstance(block, Unread) or sample is None:
        return GivenColumn()
    key = 0 if sample.flat else block.source.names[block.positions[0]]
    if key not in sample.arrays:
        return GivenColumn()
    dtype = _pandas_dtype(sample, key)
    is_unusual = dtype is not None and (str(dtype) == "object" or type(dtype).__module__.startswith("pandas"))
    logical = LogicalType(
        zone=sample.zones.get(str(key)),
        categories=sample.categories.get(str(key)),
        ordered=bool(getattr(dtype, "ordered", False)),
        storage=str(dtype) if is_unusual or getattr(dtype, "kind", "") == "M" else None,
    )
    return GivenColumn(logical, sample.arrays[key], key in sample.nones)


def is_given_series(table: Table) -> bool:
    """Whether the table is the model's input, and the sample a pandas Series."""
    sample = table.op.context.sample
    return isinstance(table.blocks[0], Unread) and sample is not None and sample.library == "pandas" and sample.flat


def _pandas_dtype(sample: Sample, key: str | int) -> object:
    """The column's type in the user's own frame. None unless that is pandas'."""
    if sample.library != "pandas":
        return None
    if sample.flat:
        return sample.given.dtype
    return {str(label): dtype for label, dtype in sample.given.dtypes.items()}[str(key)]


def text_inputs() -> list[Value]:
    """The inputs that the running trace has read as strings."""
    found: list[Value] = running().shared.setdefault(text_inputs, [])
    return found


def inputs_without_gaps() -> set[object]:
    """Those of them that a model has refused to take with a gap. There, `""` is the empty text."""
    found: set[object] = running().shared.setdefault(inputs_without_gaps, set())
    return found


def note_example(texts: Value, example: str | None) -> None:
    """Notes a text of the sample for an input, as a guide to how its dates are spelled."""
    running().shared.setdefault(example_text, {})[texts.raw] = example


def example_text(texts: Value) -> str | None:
    """What `note_example` has noted for these strings."""
    found: str | None = running().shared.get(example_text, {}).get(texts.raw)
    return found
