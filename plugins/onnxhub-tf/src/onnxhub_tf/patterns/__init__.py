"""Finds the groups of nodes that ONNX has one op for. A match changes its last node in place."""

from collections import Counter

from onnxhub_tf.graph.nodes import Block, all_nodes, schedule
from onnxhub_tf.graph.pruning import prune
from onnxhub_tf.patterns.dilation import match_dilated_convolution
from onnxhub_tf.patterns.gelu import match_gelu
from onnxhub_tf.patterns.layer_norm import match_layer_norm
from onnxhub_tf.patterns.loops import describe_loops
from onnxhub_tf.patterns.recurrence import match_recurrence


def apply_patterns(graph: Block) -> None:
    nodes = all_nodes(graph)
    readers = Counter(tensor.node for node in nodes for tensor in node.inputs)
    for node in nodes:
        match_dilated_convolution(node)
        match_gelu(node)
        match_layer_norm(node, readers)
        match_recurrence(node)
    prune(graph)
    describe_loops(graph)
    schedule(graph)
