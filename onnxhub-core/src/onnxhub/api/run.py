"""The function `run`."""

from __future__ import annotations

import warnings

import numpy as np

from onnxhub.ir.types import Array
from onnxhub.options import TableFormat
from onnxhub.runtime.onnx_files import File
from onnxhub.serving.rejected_rows import unmasked
from onnxhub.serving.scoring import Scorer


def run(file: File, data: object, **table_format: object) -> dict[str, Array]:
    """Scores `data`, which may be anything that `convert` takes as a sample, in batches. Gives each output by name.

    A file that was made from a function of one request also takes calls, as `convert` does.
    The keywords `delimiter`, `decimal`, `encoding`, `na_values` and `header` settle how a text file is read. In a row
    that the model rejects for a gap, a float is NaN and anything else None, and a warning names the row.
    """
    scorer = Scorer(file)
    scores = scorer.score(data, table_format=TableFormat.only(table_format))
    batches = [{name: unmasked(output) for name, output in batch.outputs.items()} for batch in scores]
    for note in (*scorer.notes.of_calls, *scorer.notes.rejected.notes()):
        warnings.warn(note, stacklevel=2)
    if len(batches) == 1:
        return dict(batches[0])
    return {name: np.concatenate([outputs[name] for outputs in batches]) for name in batches[0]}
