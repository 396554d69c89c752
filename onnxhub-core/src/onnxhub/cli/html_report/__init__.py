"""The HTML report: one page with no script, that loads nothing."""

from onnxhub.cli.html_report.document import render

__all__ = ["render"]
