"""Runs an ONNX file on a table, so that nobody builds feeds by hand."""

from __future__ import annotations

import csv
import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TextIO

import numpy as np

from onnxhub.data.samples import listed
from onnxhub.errors import OnnxHubError
from onnxhub.ir.types import Array
from onnxhub.report import as_data
from onnxhub.runtime.onnx_files import File, OpenFile
from onnxhub.runtime.session import RunError
from onnxhub.verify import Sample
from onnxhub.verify.comparison import as_rows

_BY_CLASS = ("probabilities", "probability", "scores")
_VERDICTS = ("prediction", *_BY_CLASS)


@dataclass(frozen=True)
class Scores:
    outputs: dict[str, Array]
    classes: Sequence[Any]

    @property
    def unanswered(self) -> list[int]:
        """The rows, counted from 1, whose prediction or scores are NaN."""
        arrays = [np.asarray(self.outputs[name]) for name in _VERDICTS if name in self.outputs]
        gaps = (np.isnan(as_rows(array)).any(axis=1) for array in arrays if array.dtype.kind == "f")
        return sorted({row + 1 for rows in gaps for row in np.flatnonzero(rows).tolist()})


def score(file: File, data: Any) -> Scores:
    opened = OpenFile(file)
    try:
        outputs = opened.session.run(opened.feeds(Sample(data, whole=True)))
    except RunError as error:
        raise OnnxHubError(f"the model fails on this data: {error}") from error
    return Scores(outputs, listed(opened.metadata, "classes") or ())


def run(file: File, data: Any) -> dict[str, Array]:
    """Scores `data`, which may be anything that `convert` takes as a sample. Gives each output by name."""
    return score(file, data).outputs


def write_scores(scores: Scores, stream: TextIO, as_json: bool) -> None:
    """As CSV, each item of an output is a column: `probabilities_yes` for a class, or else `transformed_0`."""
    if as_json:
        json.dump({name: as_data(np.asarray(array).tolist()) for name, array in scores.outputs.items()}, stream)
        stream.write("\n")
        return
    tables = {name: as_rows(np.asarray(array)) for name, array in scores.outputs.items()}
    if len({len(table) for table in tables.values()}) > 1:
        raise OnnxHubError("the outputs differ in length, so they make no table: use --json")
    header = []
    for name, table in tables.items():
        width = table.shape[1]
        by_class = name in _BY_CLASS and len(scores.classes) == width
        header += [name] if width == 1 else [f"{name}_{key}" for key in (scores.classes if by_class else range(width))]
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(itertools.chain(*parts) for parts in zip(*tables.values(), strict=True))
