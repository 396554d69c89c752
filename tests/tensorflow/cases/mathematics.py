"""Arithmetic, special functions, reductions and linear algebra."""

import itertools

import numpy as np
import tensorflow as tf

from tests.tensorflow.parity import (
    ANYTHING,
    FLOATS,
    INTEGERS,
    NUMBERS,
    SIGNED,
    WIDE,
    case,
    each,
    f32,
    floats,
    i32,
    i64,
    other,
    positive,
    raw,
)

X, Y, UNIT = floats(3, 5), other(3, 5), floats(3, 5, low=-0.95, high=0.95)
ODD = f32([0, -0.0, 1, -1, 0.5, -2.5, 1.5, np.inf, -np.inf, np.nan])
DIVIDENDS, DIVISORS = f32([[7], [-7], [6], [0], [-1]]), f32([2, -2, 3, -3, 7])
TINY = f32([1e-9, -1e-9, 1e-5, -1e-3, 0, 0.3, 30, np.inf, -1])
SPREAD = np.r_[ODD[2:], floats(60, low=0, high=12), f32([1e-6, 4, 6, 39, 41, 70])]
CUBE, SQUARES = floats(3, 4, 5), floats(2, 4, 4) + 2 * np.eye(4, dtype="f4")[::-1]
FLAGS = list(itertools.product([False, True], repeat=2))


def unary(names, x, types):
    """The ops share a graph, since a conversion costs more than an op does."""
    return {names: case(lambda x: each(*names.split(), x=x), x, types=types)}


def binary(names, x, y, types, title=""):
    return {names + title: case(lambda x, y: each(*names.split(), x=x, y=y), x, y, types=types)}


def special(x):
    bessels = (f"Bessel{name}" for name in ("J0", "J1", "Y0", "Y1", "K0", "K1", "K0e", "K1e"))
    return each(*bessels, "Dawsn", "Expint", "FresnelCos", "FresnelSin", "Spence", x=x)


def eigen_pairs(x):
    """What neither the order of the pairs nor the phase of a vector changes."""
    values, vectors = tf.linalg.eig(x)
    order = tf.argsort(tf.math.real(values))
    values, vectors = (tf.gather(part, order, axis=-1, batch_dims=1) for part in (values, vectors))
    residual = tf.cast(x, values.dtype) @ vectors - vectors * values[..., None, :]
    return tf.math.real(values), abs(tf.math.imag(values)), abs(vectors), abs(residual) + 1


def spanning(dtype, *shape):
    """Odd, so that products do not wrap to 0."""
    return np.random.default_rng(0).integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype) | 1


def wrapping(x):
    reductions = [f(x, axis) for f in (tf.reduce_sum, tf.reduce_prod) for axis in (0, 1, None)]
    running = [tf.cumsum(x, 1), tf.math.cumprod(x, 1), tf.math.segment_prod(x, [0, 0, 1, 1]), tf.reduce_mean(x, 1)]
    if x.dtype != tf.int32:
        return [reductions, running]
    products = [tf.matmul(x, x, transpose_b=True), tf.einsum("ij->i", x), tf.einsum("ij,kl->ik", x, x)]
    return [reductions, running, products, tf.linalg.trace(x[:, :4]), x**5, x ** (x % 50), tf.add_n([x, x, x])]


def reduced(name, x):
    function = getattr(raw, name)
    return [function(input=x, axis=i32(axis), keep_dims=keep) for axis in (1, [0, -1], []) for keep in (False, True)]


def bands(part, diagonal, replace):
    def function(x):
        results = []
        for k in (0, 2, -1, (-2, 1), (1, 3), (-2, -1)):
            band = part(input=x, k=k, padding_value=tf.constant(9, x.dtype))
            sizes = {"num_rows": 4, "num_cols": tf.shape(x)[-1], "padding_value": tf.constant(7, x.dtype)}
            results += [band, diagonal(diagonal=band, k=k, **sizes), replace(input=x, diagonal=-band, k=k)]
        return results

    return function


def aligned(align):
    ops = (raw.MatrixDiagPartV3, raw.MatrixDiagV3, raw.MatrixSetDiagV3)
    return [lambda op=op, **inputs: op(**inputs, align=align) for op in ops]


def without_signs(x, full):
    values, u, v = tf.linalg.svd(x, full)
    count = tf.shape(values)[-1]
    rebuilt = tf.matmul(u[..., :count] * values[..., None, :], v[..., :count], transpose_b=True)
    return values, rebuilt, tf.matmul(u, u, True), tf.matmul(v, v, True)


def z(x):
    return tf.complex(x, tf.reverse(x, [-1]) * 0.5)


EQUATIONS = ["abc,cd->abd", "abc,adc->abd", "...c,cd->...d", "abc->ca", "abc,abc->", "abc,ef->af", "abb->a"]
OPERANDS = {"abc": CUBE, "...c": CUBE, "cd": other(5, 2), "ef": X, "adc": other(3, 2, 5), "abb": SQUARES}

CASES = {
    **unary("Abs Neg Square", X, (*SIGNED, "float16")),
    **unary("Sign", ODD, FLOATS),
    "Sign of integers": case(tf.sign, X, types=("int32", "int64")),
    **unary("Sin Cos Tan Sinh Cosh Tanh Asinh Atan Exp Erf Erfc Sigmoid Reciprocal Inv", X, WIDE),
    **unary("Asin Acos Atanh Erfinv", UNIT, WIDE),
    **unary("Log Sqrt Rsqrt Acosh", positive(3, 5), WIDE),
    **unary("Floor Ceil Round IsNan IsInf IsFinite", ODD, FLOATS),
    **unary("Rint", ODD, WIDE),
    **unary(
        "Lgamma Digamma BesselI0 BesselI1 BesselI0e BesselI1e",
        np.r_[floats(40, low=-15, high=15), f32([1e-20, -1e-20])],
        WIDE,
    ),
    "tf.math.special": case(special, SPREAD, keep=[0]),
    # In float32, TensorFlow gives NaN for some of them at zero.
    "tf.math.special at zero": case(special, np.r_[SPREAD, 0].astype("f4"), types=("float64",)),
    **unary("Ndtri", f32([0, 1e-30, 1e-4, 0.2, 0.5, 0.7, 0.9999, 1, 2]), WIDE),
    **unary("Invert PopulationCount", X * 30, INTEGERS),
    **unary("LogicalNot", X, ("bool",)),
    "Log1p and Expm1 near zero": case(lambda x: [tf.math.log1p(x) / x, tf.math.expm1(x) / x], TINY, types=WIDE),
    "Erfc in the tail": case(lambda x: tf.math.log(tf.math.erfc(x)), f32([3, 6, 9]), types=WIDE),
    **binary("Add AddV2 Sub Mul Maximum Minimum", X, Y[0], NUMBERS),
    **binary("Equal NotEqual Less LessEqual Greater GreaterEqual", X.round(), Y.round(), (*SIGNED, "uint8")),
    **binary("Equal NotEqual", X.round(), Y.round(), ("bool", "string"), " of others"),
    **binary("Maximum Minimum LessEqual GreaterEqual NotEqual", ODD[:, None], ODD, WIDE, " of odd values"),
    **binary("Div FloorDiv FloorMod Mod TruncateDiv TruncateMod", DIVIDENDS, DIVISORS, SIGNED),
    **binary("FloorDiv FloorMod", i64([[2**62 + 1], [1 - 2**63]]), i64([3, -7]), ("int64",), " of large integers"),
    **binary("RealDiv SquaredDifference ApproximateEqual", X, Y, WIDE),
    **binary("DivNoNan MulNoNan Xdivy Xlogy Xlog1py", f32([[0], [2], [-3]]), f32([0, 1, 2.5]), WIDE),
    **binary("Pow", X.round(), abs(Y).round(), SIGNED),
    **binary("Atan2", ODD[:, None], ODD, WIDE),
    **binary("BitwiseAnd BitwiseOr BitwiseXor", X * 30, Y * 30, INTEGERS),
    **binary("LeftShift RightShift", X[:, :1] * 30, f32([0, 1, 3, 7, 31, 70]), INTEGERS),
    **binary("LogicalAnd LogicalOr", X, Y, ("bool",)),
    "Zeta": case(tf.math.zeta, f32([[2], [3], [6]]), f32([0.3, 1, 25, -2.5, 0, -2, np.inf]), types=WIDE),
    "Polygamma": case(tf.math.polygamma, f32([[0], [1], [4]]), f32([0.3, 1, 25]), types=WIDE),
    "Igamma": case(
        lambda *x: [tf.math.igamma(*x), tf.math.igammac(*x)], positive(4, 1) ** 2, f32([0, 1, 9]), types=WIDE
    ),
    "Igamma and Betainc of large parameters": case(
        lambda a: [tf.math.igamma(a, a - 9), tf.math.betainc(a, a * 3, a * 0 + 0.2501)],
        f32([900, 3e4]),
        types=("float64",),
    ),
    "special functions at their ends": case(
        lambda a, b, x: [tf.math.digamma(b - a), tf.math.igamma(a, x), tf.math.igammac(a, x), tf.math.betainc(a, b, x)],
        *f32(list(itertools.product([0, 1, -1], [0, 1], [0, 0.5, 1, 2]))).T,
    ),
    "Betainc": case(tf.math.betainc, positive(3, 5), abs(Y), abs(UNIT), types=WIDE),
    "AddN": case(lambda x, y: tf.add_n([x, y, x]), X, Y, types=SIGNED),
    "ClipByValue": case(
        lambda x, y: raw.ClipByValue(t=x, clip_value_min=-abs(y), clip_value_max=abs(y)), X, Y, types=SIGNED
    ),
    "Cast": case(lambda x: [tf.cast(x, t) for t in ("float16", "float64", "int32", "int8", "bool")], X, types=NUMBERS),
    "Bitcast": case(lambda x: [tf.bitcast(x, t) for t in ("uint32", "int8", "int64")], i32([[-5, 70000]]), keep=[-1]),
    **{
        f"Bitcast of {real}": case(
            lambda x, bits=bits: [
                tf.bitcast(x, bits),
                tf.bitcast(x, "uint8"),
                tf.bitcast(tf.bitcast(tf.bitcast(x, bits) - 1, x.dtype)[2:7], bits),
            ],
            np.r_[
                ODD, floats(50) * 10, np.finfo(real).max, np.finfo(real).tiny, np.finfo(real).smallest_subnormal
            ].astype(real),
            types=(real,),
        )
        for real, bits in (("float16", "int16"), ("float32", "int32"), ("float64", "int64"))
    },
    "NextAfter": case(lambda x, y: (tf.math.nextafter(x, y) - x) * 2.0**52, X, Y * f32([1, 1, 0, 1, 1]), types=WIDE),
    "ApproxTopK": case(
        lambda x: [
            tf.math.top_k(x, 2),
            tf.function(
                lambda: [tf.math.approx_max_k(x, 2), tf.math.approx_min_k(x, 3, 1)], jit_compile=True, autograph=False
            )(),
        ],
        CUBE,
    ),
    "Qr": case(lambda x: [tf.linalg.qr(y, full) for y in (x, x[..., :2]) for full in (False, True)], CUBE, types=WIDE),
    "Lu": case(tf.linalg.lu, SQUARES, types=WIDE),
    "Svd": case(
        lambda x: [without_signs(y, full) for y in (x, x[..., :2], x[..., :1]) for full in (False, True)],
        CUBE,
        types=WIDE,
    ),
    "Svd of a singular matrix": case(
        lambda x: [tf.linalg.pinv(x[:, None] * x), tf.linalg.matrix_rank(x[:, None] * x)], X[0]
    ),
    "SelfAdjointEigV2": case(
        lambda x: [tf.linalg.eigvalsh(x), tf.abs(tf.linalg.eigh(x)[1])],
        floats(2, 30, 30),
        types=("float64",),
    ),
    "Eig": case(eigen_pairs, floats(3, 7, 7), types=WIDE),
    "Eig of complex and awkward matrices": case(
        lambda x, y: [eigen_pairs(z(x)), tf.sort(tf.math.real(tf.linalg.eigvals(y))), tf.linalg.eigvals(x[:, :1, :1])],
        SQUARES,
        f32([np.roll(np.eye(4), 1, 0), np.eye(4), np.zeros((4, 4)), np.ones((4, 4)), np.triu(np.ones((4, 4)))]),
        types=("float64",),
    ),
    "MatrixSolveLs": case(
        lambda x: [raw.MatrixSolveLs(matrix=y, rhs=x[..., 3:], l2_regularizer=0.5) for y in (x, x[..., :2])],
        CUBE,
        types=WIDE,
    ),
    "Select": case(lambda c, x: tf.compat.v1.where(c, x, x[::-1]), X > 0, Y, types=ANYTHING),
    "Select by row": case(lambda c, x: tf.compat.v1.where(c, x, -x), X[:, 0] > 0, floats(3, 3, 3), types=SIGNED),
    "SelectV2": case(tf.where, X[0] > 0, X, Y[:, :1], types=ANYTHING),
    "Select past NaN": case(lambda x: tf.where(x > 0, tf.sqrt(x), 0.0), X),
    **{n: case(lambda x, n=n: reduced(n, x), CUBE, types=SIGNED) for n in ("Sum", "Mean", "Max", "Min", "Prod")},
    **{n: case(lambda x, n=n: reduced(n, x), CUBE + 1.5, types=("bool",)) for n in ("All", "Any")},
    "EuclideanNorm": case(lambda x: reduced("EuclideanNorm", x)[:4], CUBE, types=SIGNED),
    "Max and Min of NaN": case(
        lambda x: [f(x, axis) for f in (tf.reduce_max, tf.reduce_min) for axis in (0, 1, None)],
        f32([[1, np.nan, 3], [-np.inf, 2, np.inf], [np.nan, 0, 5]]),
        types=FLOATS,
    ),
    "NaN in ArgMax and in segments": case(
        lambda x: [
            [f(x, axis) for f in (tf.argmax, tf.argmin) for axis in (0, 1)],
            [f(x, [0, 0, 2]) for f in (tf.math.segment_max, tf.math.segment_min)],
            tf.math.unsorted_segment_max(x, [1, 1, 0], 2),
        ],
        f32([[np.nan, 1, 3, np.nan], [2, np.nan, 0, np.nan], [np.nan] * 4]),
    ),
    **{f"{dtype} wraps": case(wrapping, spanning(dtype, 4, 12), keep=(0,)) for dtype in ("int32", "int8", "uint64")},
    "Sum of large integers": case(
        lambda x: [tf.reduce_sum(x, 0), tf.reduce_mean(x, 1)], i64([[2**60 + 1, 3], [-(2**55) - 7, 2**62 + 5]])
    ),
    "narrow integers that wrap": case(
        lambda x: [tf.reduce_sum(x, 1), tf.reduce_max(x), tf.reduce_prod(x[:2], 0), tf.cumsum(x), tf.nn.relu6(x)],
        CUBE * 80,
        types=("uint8", "int16"),
    ),
    "products of narrow integers": case(lambda x: [x**2, x @ x], SQUARES * 80, types=("int16",)),
    "Sum over computed axes": case(lambda x, axes: tf.reduce_sum(x, axes), CUBE, i32([0, 2])),
    "reductions of nothing": case(
        lambda x: [
            tf.reduce_sum(x, 0),
            tf.reduce_prod(x, 0),
            tf.reduce_all(x > 0),
            tf.reduce_max(x, 0),
            tf.reduce_mean(x, 0),
            tf.math.cumprod(x),
        ],
        floats(0, 2),
    ),
    "ArgMax": case(lambda x: [tf.argmax(x, 1), tf.argmin(x, -1, tf.int32)], CUBE.round(), types=(*SIGNED, "bool")),
    **{
        name: case(
            lambda x, name=name: [getattr(raw, name)(x=x, axis=1, exclusive=e, reverse=r) for e, r in FLAGS],
            CUBE,
            types=types,
        )
        for name, types in {"Cumsum": SIGNED, "Cumprod": SIGNED}.items()
    },
    "CumulativeLogsumexp": case(
        lambda x: [tf.math.cumulative_logsumexp(x, -1, reverse=r) for r in (False, True)], X * 40, types=WIDE
    ),
    "L2Loss": case(tf.nn.l2_loss, X, types=WIDE),
    "TopKV2": case(
        lambda x, k: [tf.math.top_k(x, k), tf.math.top_k(x, 2, index_type=tf.int64)], CUBE, i32(3), types=SIGNED
    ),
    "sort": case(lambda x: [tf.sort(x, 1), tf.argsort(x, 0, "DESCENDING")], CUBE),
    "NthElement": case(lambda x: [raw.NthElement(input=x, n=1, reverse=r) for r in (False, True)], CUBE, types=SIGNED),
    "InTopK": case(
        lambda x, t: [raw.InTopK(predictions=x, targets=t, k=2), tf.math.in_top_k(t, x, 3)], X.round(), i32([0, 4, 7])
    ),
    **{
        f"searchsorted among {count}": case(
            lambda s, x: [tf.searchsorted(s, x), tf.searchsorted(s, x, "right", tf.int64)],
            np.sort(floats(3, count).round()),
            other(3, 20).round(),
            types=SIGNED,
        )
        for count in (1, 6, 64, 77)
    },
    "Bucketize": case(lambda x: raw.Bucketize(input=x, boundaries=[-1.0, 0.0, 0.1, 2.0]), X.round(), types=SIGNED),
    "MatMul": case(
        lambda x: [tf.matmul(x, x[::-1], *flags) for flags in FLAGS], SQUARES[0], types=(*SIGNED, "float16")
    ),
    "SparseMatMul": case(lambda x: raw.SparseMatMul(a=x, b=x, transpose_a=True), X),
    "BatchMatMul": case(
        lambda x: [raw.BatchMatMul(x=x, y=x, adj_x=a, adj_y=b) for a, b in FLAGS], SQUARES, types=SIGNED
    ),
    "BatchMatMulV2": case(lambda x, y: raw.BatchMatMulV2(x=x, y=y, adj_y=True), CUBE, X, types=SIGNED),
    "BatchMatMulV3": case(lambda x: tf.matmul(x, x, output_type=tf.int32), SQUARES * 20, types=("int8",)),
    **{
        f"Einsum {e}": case(
            lambda *x, e=e: tf.einsum(e, *x), *map(OPERANDS.get, e.split("->")[0].split(",")), types=WIDE
        )
        for e in EQUATIONS
    },
    "tensordot": case(lambda x, y: tf.tensordot(x, y, [[0, 2], [0, 1]]), CUBE, X),
    "Cross": case(tf.linalg.cross, X[:, :3], Y[:, :3], types=SIGNED),
    "MatrixBandPart": case(
        lambda x: [tf.linalg.band_part(x, *b) for b in ((0, -1), (-1, 0), (1, 2))], CUBE, types=ANYTHING[:3]
    ),
    "Diag": case(lambda x: [raw.Diag(diagonal=x), raw.DiagPart(input=raw.Diag(diagonal=x) + 1)], X, types=SIGNED),
    "MatrixDiag": case(
        lambda x: [raw.MatrixDiag(diagonal=x), raw.MatrixSetDiag(input=x, diagonal=-raw.MatrixDiagPart(input=x))],
        CUBE,
        types=SIGNED,
    ),
    "diagonals V2": case(bands(raw.MatrixDiagPartV2, raw.MatrixDiagV2, raw.MatrixSetDiagV2), CUBE, keep=range(3)),
    **{
        f"diagonals {a}": case(bands(*aligned(a)), CUBE, keep=range(3))
        for a in ("RIGHT_LEFT", "LEFT_RIGHT", "RIGHT_RIGHT")
    },
    "diagonals of inferred size": case(
        lambda x: [tf.linalg.diag(x, k=k) for k in (0, 2, -1, (-1, 1), (1, 3))] + [tf.linalg.diag(x, k=1, num_cols=8)],
        X,
        keep=[0],
    ),
    "MatrixInverse": case(lambda x: [tf.linalg.inv(x), tf.linalg.inv(x, True)], SQUARES, types=WIDE),
    "MatrixSolve": case(lambda x: tf.linalg.solve(x, x[..., :2] + 1, True), SQUARES, types=WIDE),
    "MatrixTriangularSolve": case(
        lambda x: [tf.linalg.triangular_solve(x, x[0], *f) for f in FLAGS], SQUARES, types=WIDE
    ),
    "singular triangle": case(
        lambda x: tf.reduce_all(tf.math.is_finite(tf.linalg.triangular_solve(x, x + 1)), [1, 2]),
        f32([[[1, 0], [2, 0]], [[1, 0], [2, 3]]]),
    ),
    "determinants": case(lambda x: [tf.linalg.det(x), tf.linalg.slogdet(x)], SQUARES, types=WIDE),
    "Cholesky": case(
        lambda x: tf.linalg.cholesky(tf.matmul(x, x, True) + tf.eye(4, dtype=x.dtype)), SQUARES, types=WIDE
    ),
    "complex parts": case(
        lambda x: [f(z(x)) for f in (tf.abs, tf.math.angle, tf.math.conj, tf.shape, tf.size)], X, types=WIDE
    ),
    "complex arithmetic": case(
        lambda x, y: [z(x) * z(y) - z(y) / z(x), z(x) == z(y), tf.cast(x, tf.complex128) + 2j], X, Y
    ),
    "complex functions": case(
        lambda x: [f(z(x)) for f in (tf.exp, tf.math.log, tf.sqrt, tf.square, tf.math.reciprocal, tf.ones_like)], X
    ),
    "complex numbers whose squares leave the range": case(
        lambda x: [tf.math.log(tf.abs(z(x))), tf.math.log(tf.sqrt(z(x))), tf.sign(z(x))],
        f32([[1e-25, -3e-26], [2e25, 1e26]]),
    ),
    "complex trigonometry": case(
        lambda x: [f(z(x)) for f in (tf.sin, tf.cos, tf.tan, tf.sinh, tf.cosh, tf.tanh, tf.math.rsqrt)], X
    ),
    "complex zeros": case(
        lambda x: [
            tf.sign(z(x)),
            tf.sqrt(z(x)),
            z(x) ** (z(x) + 1.5),
            *(f(z(x) + 1, z(x)) for f in (tf.math.divide_no_nan, tf.math.multiply_no_nan)),
        ],
        f32([-2, 1.5, 0, -1, 0]),
    ),
    "complex products": case(
        lambda x: [
            tf.matmul(z(x), z(x), adjoint_a=True),
            tf.linalg.adjoint(z(x[0])) @ z(x[1]),
            tf.einsum("abc,adc->bd", z(x), z(x)),
        ],
        CUBE,
    ),
    "complex moves": case(lambda x: tf.reduce_sum(tf.concat([z(x)[1:], tf.pad(z(x), [[1, 0], [0, 0]])], 0), 1), X),
    **{
        name: case(lambda x, name=name: getattr(tf.signal, name)(z(x)), floats(2, 3, 4, 6), types=WIDE)
        for name in ("fft", "ifft", "fft2d", "ifft2d", "fft3d", "ifft3d", "irfft", "irfft2d", "irfft3d")
    },
    **{n: case(getattr(tf.signal, n), floats(2, 3, 4, 7), types=WIDE) for n in ("rfft", "rfft2d", "rfft3d")},
    "transforms of other lengths": case(
        lambda x: [f for n in (3, 8, 13) for f in (tf.signal.rfft(x, [n]), tf.signal.irfft(z(x), [n]))], X
    ),
    "long transform": case(lambda x: [tf.signal.rfft(x), tf.signal.irfft(tf.signal.rfft(x))], floats(2, 1500)),
    "stft": case(lambda x: tf.signal.inverse_stft(tf.signal.stft(x, 16, 4, pad_end=True), 16, 4), floats(2, 50)),
    "mfccs": case(
        lambda x: [tf.signal.mfccs_from_log_mel_spectrograms(x), tf.signal.idct(x), tf.signal.fftshift(x)], CUBE
    ),
}
