"""Writes the fused ops of a TF.js graph as the TensorFlow ops that they were made of."""

from onnxhub_tf.formats import op_defs
from onnxhub_tf.formats.protos import Message
from onnxhub_tf.formats.writing import NodeWriter

_PRODUCTS = {
    "_FusedConv2D": "Conv2D",
    "_FusedMatMul": "MatMul",
    "FusedDepthwiseConv2dNative": "DepthwiseConv2dNative",
}
_STEPS = ("BiasAdd", "Elu", "LeakyRelu", "Prelu", "Relu", "Relu6", "Sigmoid", "Tanh")
_WITH_AN_OPERAND = ("BiasAdd", "Prelu")
_FLOAT = 1  # the number of the only type that TF.js fuses


def split_fused_ops(nodes: Message, *, in_function: bool) -> None:
    """The last step keeps the node's name. A fusion with an unknown step is left, to be refused by name."""
    writer = NodeWriter(nodes)
    renamed = set()
    for node in list(nodes):
        if node.op not in (*_PRODUCTS, "Prelu"):
            continue
        steps = [step.decode() for step in node.attr["fused_ops"].list.s]
        if not set(steps) <= set(_STEPS):
            continue
        splitter = _Splitter(writer, node, in_function)
        operands = [name for name in node.input if not name.startswith("^")]
        if node.op == "Prelu":
            y = splitter.step("Prelu", *operands)
        else:
            y = splitter.step(_PRODUCTS[node.op], *operands[:2])
            del operands[:2]
            for step in steps:
                y = splitter.step(step, y, *([operands.pop(0)] if step in _WITH_AN_OPERAND else []))
        node.attr.clear()
        node.op, node.input[:], node.attr["T"].type = "Identity", [y], _FLOAT
        renamed.add(node.name)
    for node in nodes if in_function else ():
        node.input[:] = [f"{n.split(':')[0]}:output:0" if n.split(":")[0] in renamed else n for n in node.input]


class _Splitter:
    def __init__(self, writer: NodeWriter, fused: Message, in_function: bool) -> None:
        self.writer = writer
        self.fused = fused
        self.in_function = in_function

    def step(self, op: str, *inputs: str) -> str:
        """Adds a node with those of the fused node's attributes that it has, and gives its tensor's name."""
        if op == "Prelu":
            x, slope = inputs
            below_zero = self.step("Mul", self.step("Relu", self.step("Neg", x)), slope)
            return self.step("Sub", self.step("Relu", x), below_zero)
        definition = op_defs.known(op)
        assert definition is not None
        node = self.writer.nodes.add(name=self.writer.free_name(f"{self.fused.name}/{op}"), op=op, input=inputs)
        for name in definition.kinds:
            own = "leakyrelu_alpha" if name == "alpha" else name
            if own in self.fused.attr:
                node.attr[name].CopyFrom(self.fused.attr[own])
        node.attr["T"].type = _FLOAT
        if self.in_function:
            return f"{node.name}:{definition.outputs[0].name}:0"
        return str(node.name)
