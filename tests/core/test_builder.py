import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Builder, Sparse, Step, Table, TensorType
from onnxhub.ir.rewriter import finish
from onnxhub.ir.serialising import Export
from onnxhub.runtime.session import RunError, Session
from tests.core.graphs import assert_same, build, lower, run


def start(*shape, dtype="float32"):
    op = Builder()
    return op, op.input("x0", TensorType(dtype, shape))


def kinds(op, *results):
    return [node.op_type for node in finish(op, results, [f"y{i}" for i in range(len(results))])]


def test_operands_take_the_dtype_that_the_op_wants_without_a_copy():
    op, x = start("N", 300)
    weights = np.ones(300, "float32")
    assert (x * np.float64(2) + 1).dtype == "float32"
    assert np.shares_memory((weights - x).raw.producer().inputs[0].const_value.numpy(), weights)
    with pytest.raises(TypeError, match="does not fit int64"):
        op.Shape(x) * 0.5


def test_an_error_comes_where_the_node_is_built():
    op, x = start("N", 3)
    with pytest.raises(ValueError, match=r"MatMul\(float32\[N,3\], float32\[4,2\]\)"):
        x @ np.ones((4, 2))
    with pytest.raises(TypeError, match="no attribute 'axes'"):
        op.Softmax(x, axes=1)


def test_shape_arithmetic_folds_away_and_dims_keep_their_names():
    op, x = start("N", "T", 4, 2)
    y = op.Reshape(x, op.vector(op.Shape(x)[:2], op.size(x, 2) * op.size(x, 3)))
    assert y.shape == ("N", "T", 8)
    assert kinds(op, y) == ["Reshape"]


def test_what_a_free_dim_leaves_open_stays_unknown():
    op, x = start("N", "M")
    assert x[:, :5].shape == ("N", None)
    assert (x + op.Transpose(x)).shape == (None, None)


def test_folding_never_blows_up_the_file():
    op = Builder()
    assert op.full([2, 2], 1, "float32").const is not None
    assert op.full([1000, 1000], 1, "float32").const is None
    assert op.constant(np.ones(10_000, "int8")).astype("float32").const is None


def test_equal_nodes_are_built_once_but_random_ones_are_not():
    op, x = start("N")
    assert op.Relu(x) is op.Relu(x)
    assert op.RandomNormalLike(x) is not op.RandomNormalLike(x)


def test_a_loop_that_changes_its_states_shape_claims_no_shape():
    x = np.ones((2, 3), "float32")
    graph = build(lambda op, x: op.loop(lambda i, s: Step([op.Concat(s, s, axis=0)], [op.size(s, 0)]), [x], trips=3), x)
    assert_same(run(lower(graph), x), [np.ones((16, 3), "float32"), np.array([2, 4, 8])])


@pytest.mark.parametrize("opset", [7, 21])
def test_a_guard_survives_although_no_output_needs_its_value(opset):
    def guarded(op, x, unused):
        op.require(unused > 0, "it must be positive")
        return x + 1

    lowered, ones = lower(build(guarded, np.ones(2), np.ones(2)), opset=opset), np.ones(2)
    assert_same(run(lowered, ones, ones), [ones + 1])
    with pytest.raises(RunError, match="it must be positive"):
        run(lowered, ones, -ones)


def test_table_picks_columns_across_dense_and_sparse_blocks():
    x, codes = np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([[2, 3], [0, 1]])

    def picked(op, x, codes):
        return Table([x, Sparse(codes, x, 3)], list("abcde")).select(["e", "b", "c", "c"]).matrix()

    assert_same(run(lower(build(picked, x, codes)), x, codes), [np.array([[1.0, 2, 0, 0], [0, 4, 3, 3]])])


# Each move takes the builder, the tensors and the integer vectors so far, and a source of choices.
def _axis(x, draw):
    return draw(st.integers(-x.rank, x.rank - 1))


def _bound(vector, draw):
    choice = draw(st.sampled_from([None, None, -9, -2, 0, 1, 2, 9, "a dim"]))
    return vector[0] if choice == "a dim" else choice


TENSOR_MOVES = [
    lambda op, x, v, draw: x[
        (
            *[slice(None)] * (_axis(x, draw) % x.rank),
            slice(_bound(v, draw), _bound(v, draw), draw(st.sampled_from([1, 1, 2, -1]))),
        )
    ],
    lambda op, x, v, draw: op.Concat(x, x, axis=_axis(x, draw)),
    lambda op, x, v, draw: op.Unsqueeze(x, [_axis(x, draw)]),
    lambda op, x, v, draw: op.Squeeze(x[None], [0]),
    lambda op, x, v, draw: op.Transpose(x, perm=draw(st.permutations(range(x.rank)))),
    lambda op, x, v, draw: op.Reshape(x, op.vector(op.Shape(x)[: _axis(x, draw)], -1)),
    lambda op, x, v, draw: op.Reshape(x, op.Shape(x)[::-1], allowzero=1),
    lambda op, x, v, draw: op.Flatten(x, axis=_axis(x, draw)),
    lambda op, x, v, draw: op.Expand(x[..., None], v[-1:]),
    lambda op, x, v, draw: op.full(v[:3], 1, "float32"),
    lambda op, x, v, draw: op.Range(draw(st.integers(0, 1)), v[-1], draw(st.integers(1, 2))).astype("float32"),
    lambda op, x, v, draw: op.Tile(x, op.vector(v[:1], [1] * (x.rank - 1))),
    lambda op, x, v, draw: x[..., None] @ op.full(op.vector(1, v[:1]), 1, "float32"),
    lambda op, x, v, draw: x[..., None, :] @ x[..., None],
    lambda op, x, v, draw: x + op.ReduceSum(x, [_axis(x, draw)]),
    lambda op, x, v, draw: op.node("Split", op.Concat(x, x, axis=0), num_outputs=2)[1],
]
VECTOR_MOVES = [
    lambda op, x, v, draw: op.Shape(x),
    lambda op, x, v, draw: op.vector(op.Size(x)) / 2,
    lambda op, x, v, draw: op.Gather(v, [-1, 0]),
    lambda op, x, v, draw: op.vector(v[::-1], 2, op.size(x, _axis(x, draw))),
    lambda op, x, v, draw: op.node("Split", op.vector(v, 3), num_outputs=2)[0],
    lambda op, x, v, draw: op.node(draw(st.sampled_from(["Add", "Mul", "Div"])), v, draw(st.integers(1, 2)))[0],
    lambda op, x, v, draw: (v.astype("int32") + 1 - 1).astype("int64"),
    lambda op, x, v, draw: op.ReduceProd(v[:2]),
]


@given(st.data())
@settings(max_examples=150, deadline=None, derandomize=True, database=None)
def test_every_inferred_dim_and_value_holds_in_a_real_run(data):
    """The program is built twice: as usual, and by a builder that folds nothing, so that the run is independent."""
    sizes = {"A": data.draw(st.integers(1, 3)), "B": data.draw(st.integers(1, 3))}
    choices = []

    def program(op, draw):
        x = op.input("x0", TensorType("float32", ("A", 2, "B")))
        values = [x, v := op.Shape(x)]
        for _ in range(3):
            values.append(x := TENSOR_MOVES[draw(st.integers(0, len(TENSOR_MOVES) - 1))](op, x, v, draw))
            values.append(v := VECTOR_MOVES[draw(st.integers(0, len(VECTOR_MOVES) - 1))](op, x, v, draw))
        return values

    def recorded(strategy):
        choices.append(data.draw(strategy))
        return choices[-1]

    inferred, literal, again = program(Builder(), recorded), Builder(), iter(choices)
    literal.writer.build = literal.writer.emit  # every node is written as it is asked for
    graph = finish(literal, made := program(literal, lambda _: next(again)), [f"y{i}" for i in range(len(made))])
    model = Export(graph, {"": 21}, 10).proto()
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    try:
        results = Session(model, optimize=False).run({"x0": np.ones((sizes["A"], 2, sizes["B"]), "float32")}).values()
    except RunError:  # -1 beside an empty dim has no answer
        reject()
    for value, result in zip(inferred, results, strict=True):
        known = value.const if value.const is not None else value.items
        claims = [
            *zip(value.shape, result.shape, strict=True),
            *(() if known is None else zip(known.flat, result.flat, strict=True)),
        ]
        assert all(claim is None or sizes.get(claim, claim) == truth for claim, truth in claims)


def test_a_table_is_edited_by_name():
    def edited(op, x):
        table = Table([x], ["a", "b", "c"]).assign(Table([x[:, :2] * 10], ["new", "b"])).drop(["a"])
        assert table.names == ["b", "c", "new"]
        with pytest.raises(UnsupportedError, match="'a', which its input lacks"):
            table.drop(["a"])
        return table.subset(["new", "c", "b"]).matrix()

    rows = np.array([[1.0, 2.0, 3.0]])
    assert run(lower(build(edited, rows)), rows)[0].tolist() == [[10, 3, 20]]
