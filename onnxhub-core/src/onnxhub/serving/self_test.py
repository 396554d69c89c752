"""The rows of a package's self-test, with this runtime's answers. They come from the graph, and from nobody's data."""

from __future__ import annotations

import contextlib

import numpy as np

from onnxhub.data.feeds import GraphInputs
from onnxhub.errors import OnnxHubError
from onnxhub.ir.types import Array
from onnxhub.runtime.onnx_files import OpenFile
from onnxhub.runtime.session import RunError
from onnxhub.serving.contract import Contract, holds_scalars
from onnxhub.serving.file_hints import file_hints
from onnxhub.verify.accepted_rows import AcceptedRows
from onnxhub.verify.batches import Feeds
from onnxhub.verify.probes import SIZES, STYLES, Probes

MOMENT = np.datetime64("2030-06-15T12:00", "us")
"""What the clock shows during a self-test."""

_ROWS = 24
_ITEMS = 1 << 16
_SECONDS_BACK = 10 * 365 * 86_400


class SelfTest:
    def __init__(self, file: OpenFile, *, with_missing: bool) -> None:
        self.file = file
        self.graph = GraphInputs(file.inputs, file.interface)
        self.datetimes = file.interface.datetimes
        self.probes = Probes(
            self.graph.types,
            file_hints(file, with_trees=True),
            tabular=all(len(given.shape or ()) <= 2 for given in self.graph.types.values()),
            interface=file.interface,
        )
        self.feeds = self._rows_that_run()
        if with_missing:
            self._add_missing_values()
        self.answers = self._run(self.feeds)
        again = self._run(self.feeds)
        # An output that depends on a random op cannot be tested.
        self.answers = {
            name: answer for name, answer in self.answers.items() if as_json(answer) == as_json(again[name])
        }

    def clock_feeds(self) -> Feeds:
        return {name: np.array([MOMENT]).view(np.int64) for name in self.file.interface.clocks}

    def as_records(self, contract: Contract) -> dict[str, object]:
        """As a client takes and gives them."""
        count = len(next(iter(self.feeds.values())))
        fields = {}
        for item in contract["inputs"]:
            values = self.feeds[item["name"]]
            if item["dtype"] == "datetime":
                values = values.view("datetime64[us]").astype(str)
            elif item["dtype"] == "string":
                texts = np.where(values == item["empty"], np.array("", object), values)
                values = np.where(values == item["missing"], np.array(None), texts)
            elif item["dtype"].endswith("int64"):  # JavaScript reads JSON's numbers as floats
                is_long = np.abs(values.astype(float)) >= 2.0**53
                values = np.where(is_long, values.astype(str).astype(object), values.astype(object))
            parts = values.reshape(count, -1).T if holds_scalars(item) else [values]
            fields.update({name: as_json(part) for name, part in zip(item["columns"], parts, strict=True)})
        for name, answer in self.answers.items():
            if np.shape(answer)[:1] != (count,):
                raise OnnxHubError(f"the output {name} holds no row for each record: use --for triton")
        answers = {name: as_json(answer) for name, answer in self.answers.items()}
        return {"now": str(MOMENT), "records": _by_row(fields, count), "answers": _by_row(answers, count)}

    def _run(self, feeds: Feeds) -> dict[str, Array]:
        return {name: np.asarray(result) for name, result in self.file.run(feeds | self.clock_feeds()).items()}

    def _rows_that_run(self) -> Feeds:
        failure = None
        for size, _ in SIZES if self.probes.has_free_dims else SIZES[:1]:
            for style in STYLES:
                feeds = self._drawn(self.probes.typical(size, style))
                try:
                    self._run(feeds)
                except RunError as error:
                    failure = error
                else:
                    return feeds
        if self.file.interface.request and (found := AcceptedRows(self.probes, self._drawn, self._run).found(_ROWS)):
            return found
        raise OnnxHubError(f"the file fails on generated rows, so no self-test can be made for it: {failure}")

    def _drawn(self, typical: Feeds) -> Feeds:
        row_items = sum(np.atleast_1d(array)[:1].size for array in typical.values())
        feeds = self.probes.rows(typical, max(1, min(_ROWS, _ITEMS // max(row_items, 1))))
        for name in feeds.keys() & set(self.datetimes):
            seconds = self.probes.random.integers(0, _SECONDS_BACK, feeds[name].shape)
            feeds[name] = (MOMENT - seconds.astype("timedelta64[s]")).view(np.int64)
        return feeds

    def _add_missing_values(self) -> None:
        """One in each of the last rows, where the file takes it."""
        if not self.probes.tabular:
            return
        half = len(next(iter(self.feeds.values()))) // 2
        missing = self.probes.edge_values(self.feeds, "missing").items()
        for row, (cell, value) in zip(range(half, 2 * half), missing, strict=False):
            feeds = {name: array.copy() for name, array in self.feeds.items()}
            cell.of(feeds)[row] = value
            with contextlib.suppress(RunError):
                answers = self._run(feeds).values()
                # Beside NaN scores, a label is whatever the runtime makes of them.
                if not any(answer.dtype.kind == "f" and np.isnan(answer).any() for answer in answers):
                    self.feeds = feeds


def as_json(array: Array) -> list[object]:
    """JSON has no NaN and no infinity, so both become null."""
    if array.dtype.kind == "f":
        array = np.where(np.isfinite(array), array.astype(float).astype(object), np.array(None))
    return list(np.atleast_1d(array).tolist())


def _by_row(columns: dict[str, list[object]], count: int) -> list[dict[str, object]]:
    return [{name: values[row] for name, values in columns.items()} for row in range(count)]
