"""Imports every converter, and refuses by name the transformers that a graph cannot stand for."""

from typing import Any, NoReturn

import skrub

from onnxhub import UnsupportedError
from onnxhub.ir import Variable
from onnxhub.plugins import Scope
from onnxhub_skrub import cleaning, composition, encoders, fuzzy_join, joiners, minhash, ngrams
from onnxhub_skrub.plugin import registry

__all__ = ["LIMITS", "REFUSED", "cleaning", "composition", "encoders", "fuzzy_join", "joiners", "minhash", "ngrams"]

_REASONS = {
    "LLMEncoder TextEncoder": "it needs a neural network: use StringEncoder",
    "SessionEncoder": "it reads other rows: compute the sessions before the model",
}
REFUSED = {getattr(skrub, name): reason for names, reason in _REASONS.items() for name in names.split()}
LIMITS = {
    "Joiner": f"`metric` among {', '.join(fuzzy_join.METRICS)}; of equally near rows, the first is taken",
    "SimilarityEncoder": "columns of strings, integers or booleans",
    "ToDatetime": "no time zone but UTC",
    "ToStr": "columns of strings, integers or booleans",
}
"""What the support table says beside a class."""


@registry.parser(*REFUSED)
def refuse(scope: Scope, model: Any, x: Variable) -> NoReturn:
    raise UnsupportedError(next(reason for kind, reason in REFUSED.items() if isinstance(model, kind)))
