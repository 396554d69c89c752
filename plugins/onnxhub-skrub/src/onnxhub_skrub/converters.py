"""Imports every converter, and refuses by name the transformers that a graph cannot stand for."""

from typing import Any, NoReturn

import skrub

from onnxhub import UnsupportedError
from onnxhub.ir import Variable
from onnxhub.plugins import Scope
from onnxhub_skrub import cleaning, composition, encoders, minhash
from onnxhub_skrub.plugin import registry

__all__ = ["LIMITS", "REFUSED", "cleaning", "composition", "encoders", "minhash"]

_REASONS = {
    "LLMEncoder TextEncoder": "it needs a neural network: use StringEncoder",
    "GapEncoder SimilarityEncoder": "it has no converter: use StringEncoder",
    "AggJoiner AggTarget InterpolationJoiner Joiner MultiAggJoiner": "it joins another table: join before the model",
    "SessionEncoder": "it reads other rows: compute the sessions before the model",
}
REFUSED = {getattr(skrub, name): reason for names, reason in _REASONS.items() for name in names.split()}
LIMITS = {
    "MinHashEncoder": "`hashing='fast'`",
    "ToDatetime": "no time zone but UTC",
    "ToStr": "columns of strings, integers or booleans",
}
"""What the support table says beside a class."""


@registry.parser(*REFUSED)
def refuse(scope: Scope, model: Any, x: Variable) -> NoReturn:
    raise UnsupportedError(next(reason for kind, reason in REFUSED.items() if isinstance(model, kind)))
