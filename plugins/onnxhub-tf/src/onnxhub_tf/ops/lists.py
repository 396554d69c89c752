"""TensorLists and TF1's TensorArrays, as one tensor whose first axis counts the items.

Items may be written in any order, and may differ in shape: they are then padded to one shape, and their own are kept
beside them. An item that was never written is zeros.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Dim, Value
from onnxhub_tf.formats.values import DType, Shape, is_opaque
from onnxhub_tf.graph.nodes import Node, Tensor
from onnxhub_tf.ops.operands import (
    END,
    Size,
    arange,
    flat,
    largest,
    long,
    positions,
    reshape,
    scalar,
    size,
    sizes,
    zero_of,
)
from onnxhub_tf.ops.ragged import places_of, splits_of
from onnxhub_tf.ops.scattering import scatter_rows
from onnxhub_tf.ops.shapes import pad
from onnxhub_tf.ops.table import Function, converts


@dataclass(frozen=True)
class TensorList:
    dtype: DType
    count: Value
    items: Value | None = None  # None until something is written
    shapes: Value | None = None  # [count, rank], with -1 where unwritten; None if all items have one shape
    element: tuple[Size | None, ...] | None = None  # the dims that were declared for the items
    grows: bool = False

    @classmethod
    def of(cls, items: Value, shapes: Value | None = None) -> "TensorList":
        return cls(items.dtype, items.op.size(items, 0), items, shapes)

    def holding(self, items: Value, shapes: Value | None) -> "TensorList":
        return replace(self, count=items.op.size(items, 0), items=items, shapes=shapes)


def declared(shape: Value) -> tuple[Size | None, ...] | None:
    """An element_shape operand. A dim that is computed may be -1, unless it is some tensor's own."""
    if shape.shape is None or shape.rank != 1 or not isinstance(shape.dims[0], int):
        return None
    known = shape.const if shape.const is not None else shape.items
    dims = [None] * shape.dims[0] if known is None else known.tolist()
    return tuple(
        long(shape)[i] if isinstance(d, str) else d if d is not None and d >= 0 else None for i, d in enumerate(dims)
    )


def with_items(op: Builder, tensors: TensorList, dtype: DType, dims: list[Size], ragged: bool) -> TensorList:
    """Gives a blank list its zeros, and a list whose items may come to differ the record of their shapes."""
    if tensors.items is None:
        unwritten = op.full([tensors.count, len(dims)], -1, np.int64) if ragged else None
        return tensors.holding(op.full([tensors.count, *dims], zero_of(dtype), dtype), unwritten)
    if ragged and tensors.shapes is None:
        return replace(tensors, shapes=_shapes_of(tensors.items))
    return tensors


def _shapes_of(items: Value) -> Value:
    return items.op.Expand(items.op.Shape(items)[1:], items.op.vector(size(items, 0), items.rank - 1))


def _grown(x: Value, wanted: list[Size | None], filler: int | None = None) -> Value:
    """Padded at the end to at least these dims."""
    op = x.op
    extra = [0 if dim is None else op.Max(op.constant(dim - size(x, a), np.int64), 0) for a, dim in enumerate(wanted)]
    amounts = op.vector(*extra, [0] * (x.rank - len(wanted)))[:, None] * np.array([0, 1])
    padded = pad(op, x, amounts, None if filler is None else op.constant(filler, x.dtype))
    return padded.refine([dim if a >= len(wanted) or wanted[a] is None else None for a, dim in enumerate(x.dims)])  # type: ignore[arg-type]


def symbol(count: Value) -> Dim:
    known = count.const if count.const is not None else count.items
    dim: Dim = None if known is None else known.item()
    return dim


def at_least(op: Builder, tensors: TensorList, count: Value) -> TensorList:
    if symbol(count) is not None and symbol(count) == symbol(tensors.count):
        return tensors
    if tensors.items is None:
        return replace(tensors, count=op.Max(tensors.count, count))
    shapes = None if tensors.shapes is None else _grown(tensors.shapes, [count], -1)
    return tensors.holding(_grown(tensors.items, [count]), shapes)


def _write(op: Builder, tensors: TensorList, places: Value, rows: Value) -> TensorList:
    if tensors.element is not None and len(tensors.element) == rows.rank - 1:
        rows.refine((None, *(dim if isinstance(dim, int) else None for dim in tensors.element)))
    differs = (
        []
        if tensors.items is None
        else [a is None or a != b for a, b in zip(tensors.items.dims[1:], rows.dims[1:], strict=True)]
    )
    tensors = with_items(op, tensors, rows.dtype, sizes(rows)[1:], any(differs))
    assert tensors.items is not None
    items, shapes = tensors.items, tensors.shapes
    if shapes is not None:
        shapes = scatter_rows(shapes, places, _shapes_of(rows))
        items = _grown(
            items, [None, *(d if varies else None for d, varies in zip(sizes(rows)[1:], differs, strict=True))]
        )
        rows = _grown(
            rows, [None, *(d if varies else None for d, varies in zip(sizes(items)[1:], differs, strict=True))]
        )
    return tensors.holding(op.ScatterND(items, long(places)[:, None], rows), shapes)


def stacked(op: Builder, tensors: TensorList, element: Value | Shape = None) -> Value:
    if tensors.items is not None:
        return tensors.items
    stated = (declared(element) if isinstance(element, Value) else element) or tensors.element or ()
    own = tensors.element if tensors.element is not None and len(tensors.element) == len(stated) else stated
    dims = [a if a is not None else b if b is not None else 0 for a, b in zip(stated, own, strict=True)]
    return op.full([tensors.count, *dims], zero_of(tensors.dtype), tensors.dtype)


def handles(*names: str) -> Callable[[Function], Function]:
    return converts(*names, anything=True)


@handles("TensorListReserve")
def reserve(op: Builder, element: Value, count: Value, *, element_dtype: DType) -> TensorList:
    if element_dtype.kind == "c":
        raise UnsupportedError("a list of complex tensors has no converter: keep their two parts in two lists")
    shape = None if is_opaque(element_dtype) else declared(element)
    return TensorList(element_dtype, scalar(long(count)), element=shape)


@handles("TensorListSetItem")
def set_item(
    op: Builder, tensors: TensorList, index: Value, item: Value, *, resize_if_index_out_of_bounds: bool = False
) -> TensorList:
    if resize_if_index_out_of_bounds or tensors.grows:
        tensors = at_least(op, tensors, scalar(long(index)) + 1)
    return _write(op, tensors, flat(index), op.Unsqueeze(item, [0]))


@handles("TensorListGetItem")
def get_item(op: Builder, tensors: TensorList, index: Value, element: Value | None = None) -> Value:
    item = op.Gather(stacked(op, tensors, element), scalar(index))
    if tensors.shapes is None or not item.rank:
        return item
    shape = op.Gather(tensors.shapes, scalar(index))
    cut = op.Slice(item, [0] * item.rank, op.Where(shape < 0, END, shape))
    return cut.refine((None,) * item.rank)


@handles("TensorListScatterIntoExistingList")
def scatter(op: Builder, tensors: TensorList, rows: Value, places: Value, *, node: Node) -> TensorList:
    if tensors.items is None and _counts_up(node.inputs[1 if node.op == "TensorArrayScatterV3" else 2]):
        return at_least(op, tensors.holding(rows, None), tensors.count)
    return _write(op, at_least(op, tensors, largest(places, -1) + 1), places, rows)


def _counts_up(tensor: Tensor) -> bool:
    if tensor.op != "Range":
        return False
    start, _, step = (part.constant for part in tensor.node.inputs)
    return start is not None and step is not None and (start.item(), step.item()) == (0, 1)


@handles("TensorListScatter", "TensorListScatterV2")
def scatter_anew(op: Builder, rows: Value, places: Value, element: Value, count: Value | None = None) -> TensorList:
    length = op.Max(largest(places, -1) + 1, 0 if count is None else long(count))
    return _write(op, TensorList(rows.dtype, length, element=declared(element)), places, rows)


@handles("TensorListResize")
def resize(op: Builder, tensors: TensorList, count: Value) -> TensorList:
    tensors, count = at_least(op, tensors, long(count)), long(count)
    if tensors.items is None:
        return replace(tensors, count=count)
    return tensors.holding(tensors.items[:count], None if tensors.shapes is None else tensors.shapes[:count])


def _trimmed(op: Builder, items: Value, shapes: Value | None) -> Value:
    """Items of one shape, without the padding that larger ones have left."""
    if shapes is None or items.rank == 1:
        return items
    widest = op.ReduceMax(op.Pad(shapes, [0, 0, 1, 0], -1), [0], keepdims=0)
    return op.Slice(items, [0] * (items.rank - 1), op.Where(widest < 0, END, widest), list(range(1, items.rank)))


@handles("TensorListStack")
def stack(op: Builder, tensors: TensorList, element: Value, *, num_elements: int) -> Value | TensorList:
    # A stack of ragged rows stays a list until it is read as a ragged tensor.
    return tensors if is_opaque(tensors.dtype) else _trimmed(op, stacked(op, tensors, element), tensors.shapes)


@handles("TensorListGather")
def gather(op: Builder, tensors: TensorList, places: Value, element: Value | Shape = None) -> Value:
    shapes = None if tensors.shapes is None else op.Gather(tensors.shapes, places)
    return _trimmed(op, op.Gather(stacked(op, tensors, element), places), shapes)


@handles("TensorListConcat", "TensorListConcatV2")
def concat(op: Builder, tensors: TensorList, *_: Value, element_shape: Shape = None) -> list[Value]:
    items = stacked(op, tensors, element_shape)
    items = items if items.rank > 1 else items[:, None]
    count, longest, *rest = sizes(items := _trimmed(op, items, tensors.shapes))
    joined = reshape(items, [count * longest, *rest])
    if tensors.shapes is None:
        return [joined, op.Expand(op.constant(longest, np.int64), op.vector(count))]
    lengths = op.Where(tensors.shapes[:, 0] < 0, longest, tensors.shapes[:, 0])
    return [op.Gather(joined, positions(flat(arange(op, longest) < lengths[:, None]))), lengths]


@handles("TensorListSplit")
def split(op: Builder, x: Value, element: Value | None, lengths: Value) -> TensorList:
    row, column = places_of(op, splits_of(op, lengths))
    count, longest, rest = size(lengths, 0), largest(lengths, 0), sizes(x)[1:]
    padded = scatter_rows(op.full([count * longest, *rest], zero_of(x.dtype), x.dtype), row * longest + column, x)
    shapes = op.Concat(long(lengths)[:, None], op.Expand(op.vector(*rest), op.vector(count, len(rest))), axis=1)
    return TensorList.of(reshape(padded, [count, longest, *rest]), shapes)


@handles("TensorListPopBack")
def pop_back(op: Builder, tensors: TensorList, element: Value) -> list[Any]:
    return [resize(op, tensors, tensors.count - 1), get_item(op, tensors, tensors.count - 1, element)]


@handles("TensorListFromTensor")
def from_tensor(op: Builder, x: Value | TensorList, element: Value) -> TensorList:
    return x if isinstance(x, TensorList) else TensorList.of(x)


@handles("TensorListPushBack")
def push_back(op: Builder, tensors: TensorList, item: Value) -> TensorList:
    return set_item(op, tensors, tensors.count, item, resize_if_index_out_of_bounds=True)


@handles("EmptyTensorList")
def empty(op: Builder, element: Value, most: Value, *, element_dtype: DType) -> TensorList:
    return reserve(op, element, op.constant(0), element_dtype=element_dtype)


handles("TensorListLength")(lambda op, tensors: tensors.count.astype(np.int32))


# A TensorArray op takes a handle, which names the array, and a flow, which orders its changes.
# Here the flow is the list.


@handles("TensorArrayV3")
def array(op: Builder, count: Value, *, dtype: DType, element_shape: Shape, dynamic_size: bool) -> list[Any]:
    return [op.constant(0), TensorList(dtype, scalar(long(count)), element=element_shape, grows=dynamic_size)]


handles("TensorArraySizeV3")(lambda op, _, tensors: tensors.count.astype(np.int32))
handles("TensorArrayReadV3")(lambda op, _, index, tensors: get_item(op, tensors, index))
handles("TensorArrayWriteV3")(lambda op, _, index, item, tensors: set_item(op, tensors, index, item))
handles("TensorArrayGatherV3")(lambda op, _, at, tensors, *, element_shape: gather(op, tensors, at, element_shape))
handles("TensorArrayScatterV3")(lambda op, _, at, rows, tensors, *, node: scatter(op, tensors, rows, at, node=node))
handles("TensorArrayConcatV3")(lambda op, _, tensors, *, element_shape_except0: concat(op, tensors))
handles("TensorArraySplitV3")(lambda op, _, x, lengths, tensors: split(op, x, None, lengths))


@converts("RaggedTensorToVariant", note="one ragged axis, as in tf.map_fn")
def ragged_to_rows(op: Builder, *inputs: Value, batched_input: bool) -> Value | TensorList:
    *levels, values = inputs
    if len(levels) != batched_input:
        raise UnsupportedError("rows that are ragged themselves have no converter: make them dense first")
    return split(op, values, None, levels[0][1:] - levels[0][:-1]) if levels else values


@converts("RaggedTensorFromVariant", anything=True, note="one ragged axis, as in tf.map_fn")
def ragged_from_rows(
    op: Builder, rows: Value | TensorList, *, input_ragged_rank: int, output_ragged_rank: int, Tsplits: DType
) -> list[Value]:
    if input_ragged_rank > 0 or output_ragged_rank != isinstance(rows, TensorList):
        raise UnsupportedError("rows that are ragged themselves have no converter: make them dense first")
    if isinstance(rows, Value):
        return [rows]
    values, lengths = concat(op, rows)
    return [splits_of(op, lengths).astype(Tsplits), values]
