"""Negotiation of opsets, and lowering to them. Plugins add rules with `Registry.lowering`.

`plan` says what a file may hold, and `lowering` takes a graph there, node by node through a `lowerer`. That looks up
each op in the `table`, which `rules/` fills by family of ops and `workarounds/` by runtime.
"""

from onnxhub.opsets.lowerer import Lowerer

__all__ = ["Lowerer"]
