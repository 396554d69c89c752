"""What a layer's converter, or traced code, uses to call other layers."""

from typing import Any, Protocol

from onnxhub.ir import Builder, Value
from onnxhub.plugins import Scope
from onnxhub_keras.network import Layer
from onnxhub_keras.sources.memory import Describer


class LayerCaller(Protocol):
    """Converts the layers of one model. `dispatch.Dispatcher` implements it."""

    op: Builder
    scope: Scope
    describe: Describer
    states: dict[Layer, list[Value]]
    """The current state of each stateful layer."""

    def call(self, layer: Layer, /, *args: Any, **kwargs: Any) -> Any:
        """Calls the layer as Keras would at inference. Gives a tensor, or lists and dicts of them."""

    def has_plugin_converter(self, layer: Layer) -> bool:
        """Whether another plugin converts the layer's class, so that its code is not to be traced."""

    def custom_initial_state(self, cell: Layer, batch: Value) -> list[Value]:
        """The state that a recurrent cell of the user's own starts from."""
