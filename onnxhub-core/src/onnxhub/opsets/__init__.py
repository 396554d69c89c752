"""Negotiation of opsets, and lowering to them. Plugins add rules with `Registry.lowering`."""

from onnxhub.opsets.lowering import Lowerer

__all__ = ["Lowerer"]
