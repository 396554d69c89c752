"""Shapes, slices, scatters, and sparse and ragged tensors."""

import keras
import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from tests.tensorflow.parity import (
    ANYTHING,
    SIGNED,
    WIDE,
    case,
    each,
    f32,
    floats,
    i32,
    i64,
    other,
    raw,
    texts,
)

X, Y, CUBE = floats(3, 5), other(3, 5), floats(3, 4, 5)
IDS, PLACES = i32([0, 0, 3]), i32([[0, 1], [2, 3], [0, 1]])
HOLED = np.where(floats(5, 4) > 0, floats(5, 4), 0) * f32([[1], [0], [1], [1], [0]])
COUNTED = i32([[1, 1, 4, 0], [3, 9, 3, 2]])
WEIGHT = tf.Variable(CUBE)
S = np.s_
KEYS = [
    *(S[1], S[-1, 2], S[1:], S[:, :-1], S[::2, 1::3], S[::-1], S[..., 3:0:-2], S[:, None, ..., 1], S[None, 0, None]),
    *(S[-9::-1], S[9::-1], S[2:1], S[..., -2:-9:-1], S[0, ..., None, ::-1], S[...], S[:99, -99:], S[:, -2::-1, 0]),
]


def sparse(x):
    return tf.sparse.from_dense(x)


def ragged(x):
    return tf.ragged.boolean_mask(x, x > 0)


def parts(x):
    x = sparse(x)
    return {"sp_indices": x.indices, "sp_values": x.values, "sp_shape": x.dense_shape}


def segment_ops(pattern, kinds, **inputs):
    return each(*(pattern.format(kind) for kind in kinds.split()), **inputs)


CASES = {
    "constants": case(lambda x: [tf.constant(v) for v in (X, i64(3), texts(["é"]), True, np.float16(2), 1j)], X),
    "Shape": case(
        lambda x: [tf.shape(x), tf.shape(x, tf.int64), tf.size(x), raw.Rank(input=x), tf.shape_n([x, x[0]])], CUBE
    ),
    "ZerosLike": case(lambda x: [raw.ZerosLike(x=x), raw.OnesLike(x=x)], X, types=(*SIGNED, "bool")),
    "Empty": case(lambda x: raw.Empty(shape=tf.shape(x), dtype=x.dtype, init=True), X),
    "Fill": case(lambda x: tf.fill(tf.shape(x), x[0, 0]), X, types=ANYTHING),
    "Reshape": case(lambda x: [tf.reshape(x, [-1, 2]), tf.reshape(x, [tf.shape(x)[1], -1])], CUBE, types=ANYTHING),
    "Reshape to nothing": case(
        lambda x: [tf.reshape(x[:, :0], [0, 7]), tf.reshape(x[:0], tf.shape(x)[::-1] * [1, 0])], X
    ),
    "BroadcastTo": case(lambda x, y: tf.broadcast_to(x[0], tf.shape(y)), X, CUBE, types=ANYTHING),
    "BroadcastArgs": case(tf.broadcast_dynamic_shape, i32([3, 1, 0]), i32([4, 1])),
    "Tile": case(lambda x, n: [tf.tile(x, [2, 1]), tf.tile(x, n)], X, i32([0, 2]), types=ANYTHING),
    "Concat": case(
        lambda x, y: [tf.concat([x, y, x], -1), raw.Concat(concat_dim=0, values=[x, y])], X, Y, types=ANYTHING
    ),
    "Pack": case(lambda x, y: [tf.stack([x, y], axis) for axis in (0, 1, -1)], X, Y, types=ANYTHING),
    "Unpack": case(lambda x: tf.unstack(x, 4, -2), CUBE, types=ANYTHING),
    "Squeeze": case(lambda x: [tf.squeeze(x[:1, :, None], [0, -2]), tf.expand_dims(x, -2)], CUBE, types=ANYTHING),
    "Squeeze all": case(lambda x: tf.squeeze(x[:, None, :1]), X),
    "EnsureShape": case(lambda x: tf.ensure_shape(x, [None, 5]), X),
    "Transpose": case(lambda x: [tf.transpose(x), raw.ConjugateTranspose(x=x, perm=[1, 0, 2])], CUBE, types=ANYTHING),
    "InvertPermutation": case(tf.math.invert_permutation, i32([2, 0, 3, 1])),
    "Split": case(lambda x: [tf.split(x, 2, 1), tf.split(x, 1)], CUBE, types=ANYTHING),
    "SplitV": case(
        lambda x, n: [tf.split(x, [1, -1, 0], -1), tf.split(x, n, 1, 2)], CUBE, i32([-1, 3]), types=ANYTHING
    ),
    "Range": case(
        lambda a, b, c: [tf.range(a, b, c), tf.range(b, a, -c), tf.range(a, a)], *f32([-2, 9.5, 3]), types=SIGNED
    ),
    "Range of small steps": case(lambda x: tf.range(0, x, 0.1), f32(300.05)),
    "LinSpace": case(lambda a, b: [raw.LinSpace(start=a, stop=b, num=n) for n in (1, 7)], *f32([-1, 4]), types=WIDE),
    "linspace": case(lambda x: tf.linspace(x, x * 2, 4, axis=1), X),
    "Pad": case(
        lambda x, p: [tf.pad(x, [[1, 0], [2, 3]]), tf.pad(x, p, constant_values=x[0, 0])], X, PLACES[:2], types=ANYTHING
    ),
    **{
        f"MirrorPad {mode}": case(
            lambda x, p, mode=mode: [tf.pad(x, [[2, 0], [1, 4]], mode), tf.pad(x, p, mode)], X, PLACES[:2], types=SIGNED
        )
        for mode in ("REFLECT", "SYMMETRIC")
    },
    "Reverse": case(
        lambda x: [tf.reverse(x, [0, -1]), raw.Reverse(tensor=x, dims=[False, True, False])], CUBE, types=ANYTHING
    ),
    "ReverseSequence": case(
        lambda x, n: [tf.reverse_sequence(x, n[:3], 2, 0), tf.reverse_sequence(x, n, 0, 1)],
        CUBE,
        i32([0, 3, 2, 1]),
        types=SIGNED,
    ),
    "Roll": case(
        lambda x, n: [tf.roll(x, n, 1), tf.roll(x[:0], 1, 0), tf.roll(x, [1, -7, 1], [0, -1, 0])],
        CUBE,
        i32(-5),
        types=SIGNED,
    ),
    "OneHot": case(
        lambda at, x: [tf.one_hot(at, 4), tf.one_hot(at, tf.shape(x)[1], x[0, 0], x[1, 1], axis=1)],
        COUNTED - 1,
        X,
        types=ANYTHING,
    ),
    "UnravelIndex": case(lambda at: [tf.unravel_index(at, [3, 2, 2]), tf.unravel_index(at[1], [4, 3])], COUNTED[1]),
    "DataFormatDimMap": case(
        lambda x: [raw.DataFormatDimMap(x=x - 4), raw.DataFormatVecPermute(x=x)], COUNTED[0], keep=[0]
    ),
    "StridedSlice": case(lambda x: [x[key] for key in KEYS], CUBE, types=ANYTHING),
    **{
        f"StridedSlice from {a} to {b} by {c}": case(
            lambda x, a, b, c: [x[:, a:b:c], x[..., a::c], x[None, :b:c], x[c, ::c]], CUBE, *i32([a, b, c])
        )
        for a, b, c in [(1, 3, 1), (-1, 0, -1), (-9, -9, -2), (9, -9, -1), (-9, 9, 2)]
    },
    "TensorStridedSliceUpdate": case(
        lambda x: raw.TensorStridedSliceUpdate(
            input=x,
            begin=[1, 0],
            end=[2, 0],
            strides=[1, -2],
            value=x[0, 0],
            begin_mask=2,
            end_mask=2,
            shrink_axis_mask=1,
        ),
        CUBE,
    ),
    "XlaDynamicUpdateSlice": case(lambda x, at: xla.dynamic_update_slice(x, -x[:2, :2], at), X, i32([2, 1])),
    "Slice": case(
        lambda x, at: [tf.slice(x, [1, 0], [-1, 2]), tf.slice(x, at, at - 2)], X, i32([1, 2]), types=ANYTHING
    ),
    "Gather": case(
        lambda x, at: [
            raw.Gather(params=x, indices=at[:, 0]),
            tf.gather(x, at, axis=-1),
            tf.gather(x, at[0, 1], axis=1),
        ],
        CUBE,
        PLACES,
        types=ANYTHING,
    ),
    "Gather in batches": case(
        lambda x, at: (
            [tf.gather(x, at, axis=a, batch_dims=1) for a in (1, 2)] + [tf.gather(x[0, :3], at, batch_dims=-1)]
        ),
        CUBE,
        PLACES,
        types=SIGNED,
    ),
    "variable": case(
        lambda at: [WEIGHT.sparse_read(at[0]), WEIGHT.gather_nd(at), raw.VariableShape(input=WEIGHT.handle)],
        PLACES,
        keep=[-1],
    ),
    "GatherNd": case(
        lambda x, at: [tf.gather_nd(x, at), tf.gather_nd(x, at[0])], CUBE, PLACES, types=ANYTHING, keep=[-1]
    ),
    "GatherNd in batches": case(lambda x, at: tf.gather_nd(x, at, batch_dims=1), CUBE, PLACES, keep=[-1]),
    "Where": case(lambda x: [tf.where(x), tf.boolean_mask(x, x[:, 0] > 0)], HOLED, types=SIGNED),
    "ToBool": case(lambda x: [raw.ToBool(input=y) for y in (x, x[:0], x[0, 0])], X, types=ANYTHING),
    "repeat": case(lambda x: tf.repeat(x, [2, 0, 1], 0), X),
    "scatters": case(
        lambda x, at, y: each(
            *(f"TensorScatter{k}" for k in ("Add", "Sub", "Max", "Min")), tensor=x, indices=at, updates=y
        ),
        CUBE,
        PLACES,
        X,
        types=(*SIGNED, "float16", "uint8"),
        keep=[-1],
    ),
    "TensorScatterUpdate": case(tf.tensor_scatter_nd_update, CUBE, PLACES[:2], X[:2], types=ANYTHING, keep=[-1]),
    "ScatterNd": case(lambda at, y: tf.scatter_nd(at, y, [3, 4, 5]), PLACES, X, types=SIGNED, keep=[-1]),
    "ScatterNdNonAliasingAdd": case(
        lambda x, y: raw.ScatterNdNonAliasingAdd(input=x + 0, indices=PLACES, updates=y), CUBE, X
    ),
    **{
        n: case(lambda x, n=n: getattr(raw, n)(x=x + 0, i=[2], v=x[:1] * 2), X)
        for n in ("InplaceUpdate", "InplaceAdd", "InplaceSub")
    },
    "segments": case(
        lambda x, i: segment_ops("Segment{}", "Sum Mean Max Min Prod", data=x, segment_ids=i), CUBE, IDS, types=SIGNED
    ),
    "segments V2": case(
        tf.function(
            lambda x, i: segment_ops("Segment{}V2", "Sum Max Min Prod", data=x, segment_ids=i, num_segments=5),
            jit_compile=True,  # only XLA has their kernels
            autograph=False,
        ),
        CUBE,
        IDS,
    ),
    "unsorted segments": case(
        lambda x, i: segment_ops("UnsortedSegment{}", "Sum Max Min Prod", data=x, segment_ids=i, num_segments=10),
        CUBE[:2],
        COUNTED - 1,
        types=SIGNED,
    ),
    "sparse segments": case(
        lambda x, i: (
            segment_ops("SparseSegment{}", "Sum Mean SqrtN", data=x, indices=[2, 1, 2], segment_ids=i)
            + segment_ops(
                "SparseSegment{}WithNumSegments",
                "Sum Mean SqrtN",
                data=x,
                indices=[2, 1, 2],
                segment_ids=i,
                num_segments=6,
            )
        ),
        X,
        IDS,
        types=WIDE,
    ),
    "Bincount": case(
        lambda at, w: [raw.Bincount(arr=at, size=5, weights=x) for x in (w, w[:0])], COUNTED, floats(2, 4), types=SIGNED
    ),
    "DenseBincount": case(
        lambda at: [tf.math.bincount(x, axis=-1, binary_output=b) for x in (at, at[0]) for b in (False, True)], COUNTED
    ),
    "sparse and ragged counts": case(lambda at: [tf.math.bincount(x(at), axis=-1) for x in (sparse, ragged)], COUNTED),
    "HistogramFixedWidth": case(lambda x: tf.histogram_fixed_width(x, [-2, 2], 7), CUBE, types=SIGNED),
    "DynamicPartition": case(lambda x, i: tf.dynamic_partition(x, i, 4), CUBE, IDS, types=ANYTHING),
    "DynamicStitch": case(
        lambda x, i: [tf.dynamic_stitch([i, 3], [x, x[0]]), raw.ParallelDynamicStitch(indices=[[2, 0, 1]], data=[x])],
        X,
        i32([2, 0, 1]),
    ),
    "Unique": case(lambda x: each("Unique", "UniqueWithCounts", x=x), floats(12).round(), types=(*SIGNED, "string")),
    "Unique among NaNs": case(
        lambda x: [raw.UniqueWithCounts(x=x), raw.ListDiff(x=x, y=x[:3])], f32([2, np.nan, 1, np.nan, 3, 2, 0, 1])
    ),
    "UniqueV2": case(lambda x: each("UniqueV2", "UniqueWithCountsV2", x=x, axis=[0], out_idx=tf.int64), PLACES[::-1]),
    "ListDiff": case(
        lambda x, y: [raw.ListDiff(x=x, y=z) for z in (y, y[:0], x)],
        floats(12).round(),
        f32([1, -2, 1, 8]),
        types=(*SIGNED, "string"),
    ),
    "sets": case(
        lambda a, b: [
            tf.sets.union(a, b),
            tf.sets.union(a[:0], b[:0]),
            tf.sets.intersection(a, b),
            tf.sets.difference(a, b),
            tf.sets.difference(a, b, False),
        ],
        CUBE,
        other(3, 4, 2),
        types=("int32", "int64"),
    ),
    "SparseToDense": case(lambda x: tf.sparse.to_dense(sparse(x), 7), HOLED, types=SIGNED),
    "SparseReshape": case(lambda x: [tf.sparse.reshape(sparse(x), [2, -1, 2]), tf.sparse.transpose(sparse(x))], HOLED),
    "SparseFillEmptyRows": case(lambda x: tf.sparse.fill_empty_rows(sparse(x), 8), HOLED, types=SIGNED),
    "sparse with dense": case(
        lambda x: [
            *segment_ops("SparseDenseCwise{}", "Add Mul Div", **parts(x), dense=x[0] + 5),
            tf.sparse.add(sparse(x), x),
        ],
        HOLED,
    ),
    "SparseTensorDenseMatMul": case(
        lambda x: [tf.sparse.sparse_dense_matmul(sparse(x), x + 1, a, not a) for a in (False, True)], HOLED, types=WIDE
    ),
    "sparse reductions": case(
        lambda x: [
            f(sparse(x), axis, keep, stays_sparse)
            for f in (tf.sparse.reduce_sum, tf.sparse.reduce_max)
            for axis, keep, stays_sparse in (
                (1, False, False),
                (0, True, True),
                (-1, False, True),
                ([0, 1], False, False),
            )
        ],
        -HOLED,
    ),
    "sparse with sparse": case(
        lambda x, y: [
            *(f(sparse(x), sparse(y)) for f in (tf.sparse.add, tf.sparse.maximum, tf.sparse.minimum)),
            tf.sparse.add(sparse(x), sparse(y), 1.5),
            tf.sparse.concat(-1, [sparse(x), sparse(y), sparse(x[:, :1])]),
            keras.ops.matmul(sparse(x), sparse(tf.transpose(y))),
            keras.ops.matmul(sparse(tf.stack([x, y])), sparse(tf.stack([y[:4], x[1:]]))),
        ],
        HOLED,
        -HOLED[::-1, ::-1].round(),
    ),
    "SparseSoftmax and SparseSplit": case(
        lambda x: [tf.sparse.softmax(sparse(x)), tf.sparse.split(sparse(x), 3, 0), tf.sparse.split(sparse(x), 2, -1)],
        HOLED,
        types=WIDE,
    ),
    "sparse counts": case(
        lambda at, w: [
            tf.sparse.bincount(at, w, -1, minlength=12),
            tf.sparse.bincount(at[0], binary_output=True),
            tf.sparse.bincount(sparse(at), axis=-1, maxlength=4),
        ],
        COUNTED,
        floats(2, 4),
    ),
    "SparseSlice": case(lambda x: tf.sparse.slice(sparse(x), [1, 1], [9, 2]), HOLED),
    "embedding_lookup_sparse": case(
        lambda x, at: tf.nn.safe_embedding_lookup_sparse(x, sparse(at)), floats(10, 3), COUNTED
    ),
    "RaggedRange": case(
        lambda a, b: [tf.ragged.range(a, b, 2), tf.ragged.range(b, a[0], -1)], X[0], Y[0], types=SIGNED
    ),
    "RaggedGather": case(lambda x: [tf.gather(ragged(x), at) for at in ([2, 0, 2], [[1, 0], [0, 2]])], CUBE),
    "RaggedTensorToSparse": case(
        lambda x: [ragged(x).to_sparse(), tf.RaggedTensor.from_row_lengths(x, [2, 0, 1]).to_sparse()], CUBE
    ),
    "RaggedTensorToTensor": case(
        lambda x: [ragged(x).to_tensor(9), ragged(x).to_tensor(shape=[4, None, 2]), ragged(x[:0]).to_tensor()],
        CUBE,
        types=SIGNED,
    ),
    "ragged rows by id": case(
        lambda x: [
            tf.RaggedTensor.from_value_rowids(x, IDS, 5).to_tensor(x[0, 0], shape=shape)
            for shape in (None, [2, 3, 5], [6, 1, None])
        ],
        X,
    ),
    "ragged reductions": case(
        lambda x: [tf.reduce_sum(ragged(x), 1), ragged(x)[:, :2], tf.concat([ragged(x)] * 2, 1)], HOLED
    ),
    "map over ragged rows": case(
        lambda x: [tf.map_fn(tf.reduce_sum, ragged(x), fn_output_signature=x.dtype), tf.map_fn(tf.cumsum, ragged(x))],
        HOLED,
    ),
}
