"""The function `run`."""

from __future__ import annotations

import numpy as np

from onnxhub.ir.types import Array
from onnxhub.options import TableFormat
from onnxhub.runtime.onnx_files import File
from onnxhub.serving.scoring import Scorer


def run(file: File, data: object, **table_format: object) -> dict[str, Array]:
    """Scores `data`, which may be anything that `convert` takes as a sample, in batches. Gives each output by name.

    The keywords `delimiter`, `decimal`, `encoding`, `na_values` and `header` settle how a text file is read.
    """
    scores = Scorer(file).score(data, table_format=TableFormat.only(table_format))
    batches = [batch.outputs for batch in scores]
    if len(batches) == 1:
        return dict(batches[0])
    return {name: np.concatenate([outputs[name] for outputs in batches]) for name in batches[0]}
