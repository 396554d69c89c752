"""The masks that travel with tensors, and the rules for them that have changed between releases of Keras."""

from dataclasses import dataclass
from typing import Any

from onnxhub.ir import Value
from onnxhub_keras.network import map_leaves


class Masked(Value):
    """A tensor as a layer returned it. As in Keras, the mask belongs to this one object, and a layer may clear it."""

    def __init__(self, value: Value, mask: Value | None = None) -> None:
        super().__init__(value.op, value.raw, value.type, value.const)
        self.items = value.items
        self.mask = mask


def mask_of(x: Any) -> Value | None:
    return x.mask if isinstance(x, Masked) else None


def masks_of(tree: Any) -> Any:
    return map_leaves(mask_of, tree)


@dataclass(frozen=True)
class MaskRules:
    """A model follows the rules of the Keras that made it, since it was trained under those."""

    merges_pass_on: bool
    """Whether the result of a merging layer has a mask at all."""
    merges_unite: bool
    """Whether a merged step counts if any input's does. Before, all had to."""
    attention_is_fused: bool
    """Whether attention can bypass its Softmax layer."""
    attention_clears_inputs: bool
    softmax_zeroes: bool
    """Whether a row with nothing unmasked gives zeros. Before, it gave equal shares."""
    dense_attention_zeroes: bool
    sequences_pass_on: bool
    """Whether the mask survives a recurrent layer, Bidirectional and TimeDistributed."""

    @classmethod
    def of(cls, version: tuple[int, ...]) -> "MaskRules":
        return cls(
            merges_pass_on=not (3,) <= version < (3, 4),
            merges_unite=version >= (3, 4),
            attention_is_fused=version >= (3, 7),
            attention_clears_inputs=version >= (3, 8),
            softmax_zeroes=version >= (3, 10),
            dense_attention_zeroes=version >= (3, 16),
            sequences_pass_on=version < (3, 16),
        )
