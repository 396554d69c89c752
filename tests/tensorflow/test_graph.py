"""Every source becomes the same plain graph."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

from onnxhub import OnnxHubError
from onnxhub_tf.formats import protos
from onnxhub_tf.graph.library import Library
from onnxhub_tf.graph.nodes import all_nodes
from onnxhub_tf.graph.program import Selection, select
from onnxhub_tf.sources import files, memory
from onnxhub_tf.sources.source import Source
from tests.tensorflow.graphs import floats, save_module, tf1_session, v1

ROWS = tf.TensorSpec([None, 4], name="x")


def ops(program):
    return [node.op for node in all_nodes(program.graph) if node.op != "Const"]


def of(model, **selection):
    return select(memory.read_object(model, None, lambda: None), Selection(**selection))


@pytest.mark.parametrize(
    ("kind", "read"),
    [
        ("saved", files.read_saved_model),
        ("checkpoint", files.read_checkpoint),
        ("binary", files.read_graph_def),
        ("text", files.read_graph_def),
    ],
)
def test_each_format_gives_the_same_graph(formats, kind, read):
    program = select(read(formats[kind]), Selection())
    assert ops(program) == ["MatMul", "Relu", "MatMul", "Softmax"]
    assert [(entry.tensor, entry.shape) for entry in program.inputs.values()] == [("x:0", (None, 4))]
    first = next(node for node in program.graph.nodes if node.op == "MatMul")
    np.testing.assert_array_equal(first.inputs[1].constant, floats(4, 5))


def test_only_the_part_between_inputs_and_outputs_stays(formats):
    program = select(files.read_checkpoint(formats["checkpoint"]), Selection(inputs=["hidden:0"], outputs=["y:0"]))
    assert (ops(program), list(program.inputs)) == (["MatMul", "Softmax"], ["hidden:0"])


def test_signature_keeps_the_functions_order(tmp_path):
    specs = [tf.TensorSpec([None], name=name) for name in ("z", "a", "m")]
    save_module(tmp_path, lambda z, a, m: [z + a * m + i for i in range(11)], *specs)
    program = select(files.read_saved_model(tmp_path), Selection())
    assert list(program.inputs) == ["z", "a", "m"]
    assert list(program.outputs) == [f"output_{i}" for i in range(11)]


def test_loop_keeps_only_the_variables_that_matter():
    weight = tf.Variable(2.0)

    @tf.function(input_signature=[ROWS])
    def function(x):
        return tf.while_loop(lambda i, a, b: i < 3, lambda i, a, b: (i + 1, a * weight, tf.sin(b)), [0, x, x])[1]

    program = of(function)
    (loop,) = [node for node in program.graph.nodes if node.op == "While"]
    assert len(loop.inputs) == 2
    assert sorted(ops(program)) == ["AddV2", "Less", "Mul", "While"]


def test_frames_become_blocks():
    with tf1_session() as session:
        x = v1.placeholder(tf.float32, [None], "x")

        def body(i, a, b):
            return i + 1, *tf.cond(i > 1, lambda: (tf.sin(a), b + x), lambda: (b, a))

        tf.add(*tf.while_loop(lambda i, a, b: i < 3, body, [0, x, x])[1:], name="y")
        program = of(session.graph)
    (loop,) = [node for node in program.graph.nodes if node.op == "While"]
    (branch,) = [node for node in loop.blocks[1].nodes if node.op == "If"]
    assert [sorted(node.op for node in block.nodes) for block in branch.blocks] == [["AddV2", "Sin"], []]


def test_write_matters_only_where_the_variable_is_read():
    calls, total = tf.Variable(0), tf.Variable(0.0)

    @tf.function(input_signature=[ROWS])
    def function(x):
        calls.assign_add(1)
        total.assign(tf.reduce_sum(x))
        return x + total

    assert [node.op for node in of(function).changes] == ["AssignVariableOp"]


def chain(length, functions=0, calls=1):
    """x, a chain of nodes, then a call of the first of a chain of functions."""
    graph = protos.new("GraphDef")
    graph.node.add(name="n0", op="Placeholder").attr["dtype"].type = 1
    for i, op in zip(range(1, length + 1), itertools.cycle(["Neg", "Identity"])):
        graph.node.add(name=f"n{i}", op=op, input=[f"n{i - 1}"]).attr["T"].type = 1
    for i in range(functions + 1):
        function = graph.library.function.add()
        function.signature.name = f"f{i}"
        function.signature.input_arg.add(name="a", type=1)
        function.signature.output_arg.add(name="b", type=1)
        function.ret["b"] = "a"
        for call in range(calls if i < functions else 0):
            function.node_def.add(name=f"call{call}", op=f"f{i + 1}", input=[function.ret["b"]])
            function.ret["b"] = f"call{call}:b:0"
    graph.node.add(name="y", op="f0", input=[f"n{length}"])
    return graph


def test_nothing_recurses_on_depth():
    program = select(Source("chain", Library(chain(20_000, 3_000)), None), Selection())
    assert ops(program) == ["Neg"] * 10_000


def test_recursive_function_is_refused():
    graph = chain(1, 2)
    graph.library.function[1].node_def[0].op = "f0"
    with pytest.raises(OnnxHubError, match="f0 calls itself"):
        select(Source("chain", Library(graph), None), Selection())


def test_inlining_is_bounded(monkeypatch):
    monkeypatch.setattr("onnxhub_tf.graph.inlining.MOST_NODES", 5_000)
    with pytest.raises(OnnxHubError, match="once its functions are inlined"):
        select(Source("chain", Library(chain(1, 60, calls=2)), None), Selection())


def test_cycle_is_refused():
    graph = chain(3)
    graph.node[1].input[0] = "n3"
    with pytest.raises(OnnxHubError, match="depends on itself"):
        select(Source("chain", Library(graph), None), Selection(outputs=["y:0"]))
