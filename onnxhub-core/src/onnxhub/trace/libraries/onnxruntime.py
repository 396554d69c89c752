"""The rule for an onnxruntime session that traced code runs: its model's nodes become part of the graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxhub.frontends.onnx.sources import map_outputs
from onnxhub.trace.libraries.graph_functions import call_whole_model, public
from onnxhub.trace.libraries.pandas.frames import data_frame
from onnxhub.trace.rules import registry
from onnxhub.trace.values.local import Local

_map_outputs = public(map_outputs)
_is_of_one_request = public(lambda x: isinstance(x, Local), raw=True)
_frame = public(data_frame)


@registry.rule("onnxruntime.InferenceSession.run")
def run(session: Any, output_names: Sequence[str] | None, input_feed: dict[str, Any], run_options: Any = None) -> Any:
    """`run_options` say how to log and when to stop, and change no answer."""
    outputs = call_whole_model(session, input_feed, states_types=True)
    names = output_names or list(outputs)
    for name, keys in _map_outputs(session).items():
        matrix = outputs[name]
        if _is_of_one_request(matrix):
            outputs[name] = [dict(zip(keys, matrix[0].tolist(), strict=True))]
        elif name in names:
            columns = {key: matrix[:, place].astype(float) for place, key in enumerate(keys)}
            outputs[name] = _frame(columns).to_dict("records")
    return [outputs[name] for name in names]
