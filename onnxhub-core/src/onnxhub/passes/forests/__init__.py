"""The stage that chooses each forest's form. A converter writes one plain TreeEnsemble, and knows nothing of speed."""

from onnxhub.passes.forests.choice import Runtime, choose_forms

__all__ = ["Runtime", "choose_forms"]
