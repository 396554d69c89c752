"""The user's sample, and the comparison of a file's answers with the source's."""

from onnxhub.verify.comparison import differing_rows
from onnxhub.verify.isolation import survives
from onnxhub.verify.samples import Sample

__all__ = ["Sample", "differing_rows", "survives"]
