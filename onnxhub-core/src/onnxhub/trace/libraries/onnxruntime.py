"""The rule for an onnxruntime session that traced code runs: its model's nodes become part of the graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxhub.frontends.onnx.sources import map_outputs
from onnxhub.trace.libraries.graph_functions import call_whole_model, is_of_one_row, public
from onnxhub.trace.libraries.pandas.frames import data_frame
from onnxhub.trace.rules import registry

_map_outputs = public(map_outputs)
_frame = public(data_frame)


@registry.rule("onnxruntime.InferenceSession.run")
def run(session: Any, output_names: Sequence[str] | None, input_feed: dict[str, Any], run_options: Any = None) -> Any:
    """`run_options` say how to log and when to stop, and change no answer."""
    outputs = call_whole_model(session, input_feed, states_types=True)
    names = output_names or list(outputs)
    for name, keys in _map_outputs(session).items():
        matrix = outputs[name]
        if is_of_one_row(matrix):
            outputs[name] = [dict(zip(keys, matrix[0].tolist(), strict=True))]
        elif name in names:
            columns = {key: matrix[:, place].astype(float) for place, key in enumerate(keys)}
            outputs[name] = _frame(columns).to_dict("records")
    return [outputs[name] for name in names]
