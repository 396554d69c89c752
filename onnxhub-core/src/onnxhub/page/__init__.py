"""The HTML report: one page with no script, that loads nothing."""

from onnxhub.page.document import render

__all__ = ["render"]
