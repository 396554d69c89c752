"""What `predict` runs besides the model's own call, above all the preprocessor of a KerasHub task."""

from dataclasses import replace
from typing import Any

from onnxhub.plugins import Scope
from onnxhub_keras.network import Call, Layer, Network, Ref, leaves, map_leaves
from onnxhub_keras.sources.memory import Describer
from onnxhub_keras.text_tasks import is_causal, is_text_preprocessor, with_tokenizer

_HUB = ("keras_hub.", "keras_nlp.")
_IMAGE_PREPROCESSORS = (
    "DepthEstimatorPreprocessor",
    "ImageClassifierPreprocessor",
    "ImageSegmenterPreprocessor",
    "ObjectDetectorPreprocessor",
)
"""Given images alone, these run their image converter and nothing else."""


def _definer(instance: object, method: str) -> type | None:
    return next((cls for cls in type(instance).__mro__ if method in vars(cls)), None)


def _is_defined_by_hub(instance: object, method: str, class_names: tuple[str, ...]) -> bool:
    cls = _definer(instance, method)
    return cls is not None and cls.__module__.startswith(_HUB) and cls.__name__ in class_names


def _preprocessor(model: Layer) -> Any:
    """The layer that a task's `predict` runs first, or None."""
    if not _is_defined_by_hub(model.source, "preprocess_samples", ("Task",)):
        return None
    preprocessor = model.source.preprocessor
    if _is_defined_by_hub(preprocessor, "call", _IMAGE_PREPROCESSORS):
        return preprocessor.image_converter
    return preprocessor


def _is_plain_image_converter(layer: object) -> bool:
    methods = [name for name in ("call", "_call_python", "_call_tf") if hasattr(layer, name)]
    return bool(methods) and all(_is_defined_by_hub(layer, name, ("ImageConverter",)) for name in methods)


def converts_preprocessor(model: Layer) -> bool:
    """Whether the model is a task whose preprocessor goes into the file."""
    preprocessor = _preprocessor(model)
    if preprocessor is None or model.network is None:
        return False
    if is_text_preprocessor(preprocessor, model.network):
        return True
    if len(leaves(model.network.inputs)) != 1:
        return False
    is_built_in = type(preprocessor).__module__.startswith("keras.")
    return is_built_in or _is_plain_image_converter(preprocessor)


def is_given_tokens(model: Layer, scope: Scope) -> bool:
    """Whether the sample or --inputs describes what a text task's preprocessor gives, and not what it takes."""
    if model.network is None or not is_text_preprocessor(_preprocessor(model), model.network):
        return False
    arrays = scope.sample.arrays.values() if scope.sample else ()
    if is_causal(_preprocessor(model)):
        # Its caller most likely generates, token by token, so it takes texts only if the sample has them.
        return not any(array.dtype.kind in "OUS" for array in arrays)
    is_named = any(spec.name in model.network.inputs for spec in scope.options.inputs)
    return is_named or any(array.dtype.kind in "biuf" for array in arrays)


def left_out(model: Layer, preprocesses: bool) -> list[str]:
    """A notice for each thing that the model's `predict` does and the file does not."""
    notices = []
    preprocessor = _preprocessor(model)
    if preprocessor is not None and not preprocesses:
        notices.append(
            f"predict runs the preprocessor {type(preprocessor).__name__}, which is left out:"
            " the file takes what that gives, and is compared with calling the model"
        )
    for method in ("predict", "predict_step"):
        cls = _definer(model.source, method)
        is_keras_own = cls is None or cls.__module__.startswith(("keras.", "tf_keras."))
        if cls is not None and not is_keras_own and cls.__name__ != "PipelineModel":
            notices.append(f"{cls.__name__}.{method} is left out: the file gives what calling the model gives")
    return notices


def pixel_dtype(scope: Scope) -> str:
    """Images of integers are rounded when they are resized, so the file takes the type that the user has."""
    stated = [str(spec.dtype) for spec in scope.options.inputs if spec.dtype]
    sampled = [array.dtype.name for array in scope.sample.arrays.values()] if scope.sample else []
    return next((name for name in stated or sampled if "int" in name), "float32")


def with_preprocessor(model: Layer, describe: Describer, pixel_dtype: str = "float32") -> Layer:
    """The model with its task's preprocessor in front. That must be one that converts."""
    network = model.network
    assert network is not None
    if is_text_preprocessor(_preprocessor(model), network):
        return with_tokenizer(model, _preprocessor(model))
    (first,) = leaves(network.inputs)
    original = network.calls[first.call].layer
    preprocessor = _describe_preprocessor(_preprocessor(model), model, describe)
    config = {"batch_shape": _raw_shape(original, preprocessor), "dtype": pixel_dtype}
    entry = replace(original, config=config)

    def shifted(tree: Any) -> Any:
        """An Input is a network's first call, and the preprocessor's result takes its place."""
        return map_leaves(lambda x: Ref(x.call + 1, x.index) if isinstance(x, Ref) else x, tree)

    rest = [Call(call.layer, shifted(call.args), shifted(call.kwargs)) for call in network.calls[1:]]
    calls = [Call(entry), Call(preprocessor, (Ref(0, 0),)), *rest]
    parts = model.parts | {"preprocessor": preprocessor}
    return replace(model, parts=parts, network=Network(calls, network.inputs, shifted(network.outputs)))


def _describe_preprocessor(source: Any, model: Layer, describe: Describer) -> Layer:
    if not _is_plain_image_converter(source):
        return describe(source)
    config = {name: getattr(source, name) for name in ("scale", "offset", "data_format")}
    config["dtype"] = source.dtype_policy.name
    parts = {} if source.image_size is None else {"resizing": describe(source.resizing)}
    return Layer("ImageConverter", source.name, config, model.version, parts=parts, source=source)


def _raw_shape(entry: Layer, preprocessor: Layer) -> list[int | None]:
    """A preprocessor that resizes takes images of any height and width."""
    shape = list(entry.input_shape)
    for layer in preprocessor.walk():
        if layer.kind == "Resizing":
            first = 2 if layer.config.get("data_format") == "channels_first" else 1
            shape[first : first + 2] = [None, None]
    return shape
