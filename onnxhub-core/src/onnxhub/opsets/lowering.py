"""Takes a whole graph to a plan."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import onnx_ir as ir

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Value
from onnxhub.ir.annotations import PATH
from onnxhub.ir.rewriter import Rewriter
from onnxhub.ir.schemas import Attributes
from onnxhub.ir.values import Inputs
from onnxhub.opsets import rules  # noqa: F401 - importing the rules fills the table
from onnxhub.opsets.dtypes import capacity
from onnxhub.opsets.guards import enforce_guards
from onnxhub.opsets.lowerer import Loss, Lowerer
from onnxhub.opsets.plan import Plan
from onnxhub.opsets.workarounds import tensorrt, windows_ml
from onnxhub.opsets.workarounds.onnxruntime.kernels import gives_constant_strings, write_strings_as_constants
from onnxhub.options import Options
from onnxhub.targets.quirks import Quirk


class Lowered(Rewriter):
    """A graph taken to a plan. It goes on past a node that it cannot lower, so that all such nodes are found."""

    op: Lowerer

    def __init__(self, graph: ir.Graph, plan: Plan, options: Options) -> None:
        super().__init__(Lowerer(plan, options))
        self.blocked: dict[tuple[str, str], None] = {}
        """The path of each operator in the way, with the reason, as an ordered set."""
        self.narrowed: dict[ir.Node, Loss] = {}
        """The nodes of the old graph that lost precision."""
        self.graph = self.run(graph)
        if plan.has(Quirk.INPUTS_READ_OUTSIDE_BODIES):
            windows_ml.read_every_input(self.op)
        write_strings_as_constants(self.graph)
        if plan.has(Quirk.NO_CONSTANT_STRING_OUTPUTS):
            for node in filter(gives_constant_strings, self.graph):
                self.blocked[PATH.get(node), "a constant output of strings is not available"] = None
        if plan.has(Quirk.TENSORRT_RESTRICTIONS):
            known = {path for path, _ in self.blocked}
            self.blocked |= {
                (path, reason): None for path, reason in tensorrt.breaches(self.graph) if path not in known
            }

    def body(self, graph: ir.Graph) -> Callable[..., list[Value]]:
        copy_nodes = super().body(graph)

        def with_guards(*inputs: Value) -> list[Value]:
            results = copy_nodes(*inputs)
            paths = [guard.path for guard in self.op.writer.block.guards.values()]
            try:
                return enforce_guards(self.op, results)
            except UnsupportedError as error:
                self.blocked[paths[0], str(error)] = None
                return results

        return with_guards

    def node(self, node: ir.Node, inputs: Inputs, attributes: Attributes) -> Sequence[Value]:
        self.op.losses.clear()
        try:
            results = super().node(node, inputs, attributes)
        except UnsupportedError as error:
            self.blocked[PATH.get(node), str(error)] = None
            types = [self.type(raw) for raw in node.outputs]
            return self.op.writer.append(node.op_type, node.domain, inputs, [], types)
        if self.op.losses:
            self.narrowed[node] = self.op.losses[0]
            self._require_exact(self.op.losses[0], [*inputs, *results])
        return results

    def _require_exact(self, loss: Loss, values: Inputs) -> None:
        """A float may be rounded, but an integer must be exact or fail. Sizes are small."""
        if loss.dtype.kind not in "iu":
            return
        limit = capacity(loss.computed_in)
        message = f"an integer reaches {limit:,.0f}, past which the runtime's {loss.name} is not exact"
        for x in values:
            if x is not None and x.dtype == loss.dtype and x.items is None and not x.type.sequence:
                self.op.require(abs(x.astype(np.float32)) < limit, message)
