"""Keras's answers for the file's feeds: the model's outputs, and the result of each call in it."""

import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from onnxhub import OnnxHubError
from onnxhub.ir import Array
from onnxhub_keras import eager, tasks, text_tasks
from onnxhub_keras.network import Network, Ref, find, leaves, map_leaves
from onnxhub_keras.signature import Inputs
from onnxhub_keras.sources.memory import Describer, to_numpy
from onnxhub_keras.states import States

_REJECTION = re.compile(r"indices.* is not in \[0, |values must be in the range|should be in vocabulary|Tensor had ")


def is_guard(error: Exception) -> bool:
    """Whether Keras has raised for the values of a row. Most of its errors are about shapes."""
    return _REJECTION.search(f"{error} {error.__cause__}") is not None


@dataclass(frozen=True)
class KerasRunner:
    source: Callable[[], Any]
    """Gives the model in memory, or the error that loading it raised."""
    inputs: Inputs
    states: States
    network: Network
    preprocesses: bool = False
    """Whether the model is a KerasHub task whose preprocessor is in the file."""

    def _model(self) -> Any:
        if isinstance(model := self.source(), Exception):
            raise model
        return model

    @functools.cached_property
    def _preprocess(self) -> Callable[..., Any]:
        model = self._model()
        preprocess: Callable[..., Any] = text_tasks.as_in_predict(model.preprocessor) or model.preprocess_samples
        return preprocess

    def run(self, feeds: Mapping[str, Array]) -> tuple[Any, dict[str, Array]]:
        model, state = self._model(), [feeds[name] for name in self.states.types]
        try:
            args = self.inputs.fill(feeds)
            if self.preprocesses:
                with eager.full_precision(model.preprocessor):
                    args = (map_leaves(to_numpy, self._preprocess(*args)),)
            results, final = eager.run_model(model, args, self.states.variables(model), state)
        except Exception as error:
            raise OnnxHubError(eager.first_message(error) or type(error).__name__) from error
        return results, dict(zip(self.states.output_names, final, strict=True))

    def steps(self, feeds: Mapping[str, Array]) -> dict[int, Any]:
        """By the places of our own calls, which a file may list in another order than the loaded model."""
        describe, state = Describer(), [feeds[name] for name in self.states.types]
        model = describe(self._model())
        if self.preprocesses:
            model = tasks.with_preprocessor(model, describe)
        assert model.network is not None
        given = [feeds.get(name) for name in leaves(self.inputs.args)]
        results = eager.run_steps(model, given, self.states.variables(model.source), state)
        theirs = {key: place for place, key in enumerate(_call_keys(model.network))}
        ours = enumerate(_call_keys(self.network))
        return {place: results[theirs[key]] for place, key in ours if theirs.get(key) in results}


def _call_keys(network: Network) -> list[int]:
    """Tells calls apart by their layer's name and by what they read."""
    keys: list[int] = []
    for place, call in enumerate(network.calls):
        reads = tuple(keys[ref.call] for ref in find(Ref, [call.args, call.kwargs]))
        keys.append(hash((call.layer.name, reads) if reads else leaves(network.inputs).index(Ref(place, 0))))
    return keys
