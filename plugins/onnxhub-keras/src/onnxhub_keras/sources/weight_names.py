"""What each built-in layer holds. Files store weights by position, and these tables give them their names."""

import re
from collections.abc import Sequence

from onnxhub_keras.network import Array, FinalError, Layer
from onnxhub_keras.sources import quantised

# The order is the one in which a layer lists its weights.
PROJECTIONS = ("query_dense", "key_dense", "gate_dense", "value_dense", "output_dense")
ATTENTION = ("MultiHeadAttention", "GroupedQueryAttention")
CELL_OF = {
    **{kind: f"{kind}Cell" for kind in ("LSTM", "GRU", "SimpleRNN")},
    **{f"ConvLSTM{rank}D": "ConvLSTMCell" for rank in (1, 2, 3)},
}
LOOKUPS = ("StringLookup", "IntegerLookup", "TextVectorization")


def weight_names(layer: Layer) -> tuple[list[str], list[str]]:
    """The names of the layer's own weights: those that are trained, and those that are not."""
    kind, config = layer.kind, layer.config

    def present(**conditions: object) -> list[str]:
        return [name for name, condition in conditions.items() if condition]

    bias = present(bias=config.get("use_bias", True))
    affine = present(gamma=config.get("scale", True), beta=config.get("center", True))
    if re.fullmatch(r"(Ternary)?Dense|(Depthwise)?Conv\dD(Transpose)?|LocallyConnected\dD|Projection", kind):
        return ["kernel", *bias], []
    if re.fullmatch(r"SeparableConv\dD", kind):
        return ["depthwise_kernel", "pointwise_kernel", *bias], []
    if kind in CELL_OF.values():
        return ["kernel", "recurrent_kernel", *bias], []
    if kind in CELL_OF and config.get("stateful") and not layer.legacy:
        return [], present(_state=True, _carry="LSTM" in kind)
    match kind:
        case "EinsumDense":
            return present(kernel=True, bias=config.get("bias_axes")), []
        case "Embedding" | "ReversibleEmbedding":
            return present(embeddings=True, reverse_embeddings=not config.get("tie_weights", True)), []
        case "BatchNormalization":
            renorm = ["_moving_stddev", "_renorm_mean", "_renorm_stddev"] if config.get("renorm") else []
            return affine, ["moving_mean", "moving_variance", *renorm]
        case "LayerNormalization" if config.get("rms_scaling"):
            return ["gamma"], []
        case "LayerNormalization" | "GroupNormalization":
            return affine, []
        case "RMSNormalization" | "LayerScale":
            return ["gamma"], []
        case "PReLU":
            return ["alpha"], []
        case "Attention" | "AdditiveAttention":
            return present(scale=config.get("use_scale"), concat_weight=config.get("score_mode") == "concat"), []
        case "Normalization" if config.get("mean") is None:
            return [], ["mean", "variance", "_count"]
        case "Discretization" if layer.legacy and config.get("bin_boundaries") is None:
            return [], ["summary"]
        case "STFTSpectrogram":
            return present(real_kernel=config["mode"] != "imag", imag_kernel=config["mode"] != "real"), []
        case "SpectralNormalization":
            return [], ["_vector_u"]
    return [], []


def name_weights(layer: Layer, arrays: Sequence[Array]) -> None:
    """Gives the layer its own weights, which come in the order of `save_own_variables`."""
    trained, fixed = weight_names(layer)
    names = [name for name in trained + fixed if not name.startswith("_")]
    if not names:
        return
    if not layer.has_known_weights:
        return  # The layer is refused for its policy.
    names = quantised.stored_names(layer, names, arrays)
    if not len(names) <= len(arrays) <= max(len(names), len(trained + fixed)):
        raise FinalError(
            f"layer {layer.name} ({layer.kind}) needs the weights {', '.join(names)}, and there are {len(arrays)}:"
            " build the model before it is saved or converted, and check that the weights belong to it"
        )
    layer.weights = quantised.unpacked(layer, dict(zip(names, arrays, strict=False)))


def projections(layer: Layer) -> dict[str, Layer]:
    """The dense layers inside an attention layer, which its config does not list."""
    config = {"use_bias": layer.config.get("use_bias", True), "dtype": layer.config.get("dtype")}
    names = [name for name in PROJECTIONS if name != "gate_dense" or layer.config.get("use_gate")]
    return {name: Layer("Projection", name, config, layer.version) for name in names}


def operation_kind(class_name: str, snake_name: str) -> str:
    """The function of `keras.ops` for which an Operation class stands."""
    renamed = {
        "BatchNorm": "batch_normalization",
        "LayerNorm": "layer_normalization",
        "RMSNorm": "rms_normalization",
        "ReLU": "general_relu",
    }
    return f"ops.{renamed.get(class_name, snake_name)}"
