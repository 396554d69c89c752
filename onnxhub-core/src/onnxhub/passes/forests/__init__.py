"""The stage that chooses each forest's form. A converter writes one plain TreeEnsemble, and knows nothing of speed."""

from onnxhub.passes.forests.choice import Runtime, choose_forms
from onnxhub.passes.forests.constants import own_constants

__all__ = ["Runtime", "choose_forms", "own_constants"]
