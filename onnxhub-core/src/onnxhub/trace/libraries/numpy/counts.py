"""`np.bincount`, which makes an array of a fixed length from one row's list of any length."""

from __future__ import annotations

import numpy as np

from onnxhub.columns import lists
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.interpreter.calls import call
from onnxhub.trace.libraries.numpy import one_row  # noqa: F401 - it takes the rules before it for those of a batch
from onnxhub.trace.libraries.python.lists import entries_of
from onnxhub.trace.libraries.python.operands import raise_where
from onnxhub.trace.rules import rule
from onnxhub.trace.values.arrays import Array
from onnxhub.trace.values.cells import column_of
from onnxhub.trace.values.entries import EachRow
from onnxhub.trace.values.lists import flattened, home_of
from onnxhub.trace.values.local import Local
from onnxhub.trace.values.symbolic import mixes_rows


@rule("numpy.bincount", raw=True)
def _bincount(x: object, /, weights: object = None, minlength: object = 0) -> Local:
    if not isinstance(minlength, int | np.integer) or minlength < 1:
        refuse("np.bincount can be traced with a constant minlength that is above all the values")
    pairs = call(zip, x, x) if weights is None else call(zip, x, weights, strict=True)
    entries = entries_of(call(list, pairs))
    if any(isinstance(entry, EachRow) for entry in entries):
        mixes_rows("np.bincount")
    trace, op, width = running(), running().op, int(minlength)
    flat = flattened(entries, home_of(entries))
    items, home = flat.lanes, flat.lanes.parent
    assert home is not None
    places = column_of(flat.item[0], items).read()
    if places.dtype.kind not in "biu":
        refuse("np.bincount takes integers")
    places = places.astype(np.int64)
    amounts = op.full(op.Shape(places), 1, np.int64)
    if weights is not None:
        amounts = column_of(flat.item[1], items).read().astype(np.float64)

    raise_where(trace.test(items.totals(places < 0) > 0, home), ValueError, "np.bincount gets a negative value")
    trace.fail_where(trace.test(items.totals(places >= width) > 0, home), "np.bincount gets a value past minlength")
    cells = items.owners * width + op.Min(op.Max(places, 0), width - 1)
    totals = op.Reshape(lists.totals(amounts, cells, home.count * width), [-1, width])
    return Local(Array(home.sized(totals.refine((None, width)))), home)
