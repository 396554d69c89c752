"""The user's sample, and the comparison of a file's answers with the source's."""

from onnxhub.data.samples import Sample
from onnxhub.runtime.isolation import survives
from onnxhub.runtime.source_python import source_model
from onnxhub.verify.comparison import differing_rows

__all__ = ["Sample", "differing_rows", "source_model", "survives"]
