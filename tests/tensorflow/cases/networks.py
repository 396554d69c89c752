"""The ops of tf.nn, quantisation, and the recurrent block ops."""

import numpy as np
import tensorflow as tf

from tests.tensorflow.parity import (
    FLOATS,
    SIGNED,
    WIDE,
    case,
    each,
    floats,
    i32,
    i64,
    other,
    positive,
    raw,
)

X, IMAGES, VOLUMES = floats(3, 5), floats(2, 7, 8, 4), floats(2, 5, 6, 4, 2)
KERNEL, KERNEL_3D = other(3, 2, 4, 6), other(2, 3, 1, 2, 3)
PADDINGS = ("SAME", "VALID")
EXPLICIT = [[0, 0], [1, 2], [0, 1], [0, 0]]
FLAGS = (False, True)
STATISTICS = {"scale": positive(4), "offset": floats(4), "mean": other(4), "variance": positive(4)[::-1]}
# TensorFlow's CTC kernels add logarithms in float32, also for float64.
LOG_SUMS = 1e-6
SPELLINGS = i32([[1, 1, 3, 2], [2, 0, 0, 0], [3, 1, 0, 0], [1, 2, 3, 0], [2, 2, 2, 0]])
LSTM = {"w": floats(8, 12) / 3, "wci": floats(3), "wcf": other(3), "wco": positive(3), "b": floats(12)}


def like(x, array):
    return tf.constant(array, x.dtype)


def quantised(x, dtype):
    return tf.bitcast(tf.cast(x * 40, np.dtype(dtype.name[1:])), dtype)


def ctc_losses(x, labels, lengths):
    """Some rows have no steps, too few, or no way to spell their labels."""
    labels = tf.sparse.from_dense(labels)
    inputs = {"labels_indices": labels.indices, "labels_values": labels.values - 1, "sequence_length": lengths}
    return [
        raw.CTCLoss(
            inputs=x,
            **inputs,
            preprocess_collapse_repeated=collapse,
            ctc_merge_repeated=merge,
            ignore_longer_outputs_than_inputs=True,
        )
        for collapse, merge in ((False, True), (True, True), (False, False))
    ]


def fractional_pools(x, pseudo):
    options = {"value": x, "pooling_ratio": [1, 1.44, 2.6, 1], "pseudo_random": pseudo, "deterministic": True}
    pools = raw.FractionalMaxPool, raw.FractionalAvgPool
    return [pool(**options, overlapping=o, seed=2**40 + 7, seed2=-3 * o) for pool in pools for o in FLAGS]


CASES = {
    "activations": case(
        lambda x: each("Relu", "Relu6", "Elu", "Selu", "Softplus", "Softsign", "LeakyRelu", features=x),
        X * 9,
        types=FLOATS,
    ),
    "Relu of integers": case(lambda x: [tf.nn.relu(x), tf.nn.relu6(x)], X * 3, types=("int32", "int64")),
    "Softmax": case(lambda x: [tf.nn.softmax(x), tf.nn.log_softmax(x), tf.nn.softmax(x, 1)], IMAGES * 9, types=WIDE),
    "BiasAdd": case(
        lambda x: [tf.nn.bias_add(x, x[0, :, 0, 0], "NCHW"), raw.BiasAddV1(value=x, bias=x[0, 0, 0])],
        IMAGES,
        types=SIGNED,
    ),
    **{
        f"{name} {'training' if training else 'inference'}": case(
            lambda x, name=name, training=training: getattr(raw, name)(
                x=x, **STATISTICS, is_training=training, epsilon=0.01, exponential_avg_factor=0.3
            )[: 3 if training else 1],
            IMAGES,
        )
        for name in ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
        for training in FLAGS
    },
    "batch norm in other forms": case(
        lambda x: raw.FusedBatchNormV3(x=x, **STATISTICS, is_training=False, data_format="NCHW")[0],
        floats(2, 4, 3, 5),
        types=("float32", "float16"),
    ),
    "LRN": case(lambda x: tf.nn.local_response_normalization(x, 2, 1.5, 0.3, 0.7), IMAGES),
    "cross-entropy": case(
        lambda x, y: raw.SoftmaxCrossEntropyWithLogits(features=x, labels=y), X * 30, abs(X), types=WIDE
    ),
    "sparse cross-entropy": case(
        lambda x, y: raw.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=y), X * 30, i32([4, 0, 2]), types=WIDE
    ),
    "CTCGreedyDecoder": case(
        lambda x, n: [tf.nn.ctc_greedy_decoder(x, n, merge, blank) for merge, blank in ((True, None), (False, 0))],
        floats(9, 3, 3),
        i32([9, 0, 6]),
    ),
    "CTCBeamSearchDecoder": case(
        lambda x, n: [
            raw.CTCBeamSearchDecoder(inputs=x, sequence_length=n, beam_width=w, top_paths=3, merge_repeated=w > 3)
            for w in (3, 40)
        ],
        floats(14, 40, 5) * 1.5,
        i32([14, 1, 9, 13] * 10),
        types=WIDE,
        tolerance=LOG_SUMS,
    ),
    "CTCLoss": case(ctc_losses, floats(7, 5, 4), SPELLINGS, i32([7, 5, 0, 2, 4]), types=WIDE, tolerance=LOG_SUMS),
    "ctc_loss": case(
        lambda x, y, n: [
            tf.nn.ctc_loss(labels, x, tf.math.count_nonzero(y, 1, dtype=tf.int32), n, blank_index=0)
            for labels in (y, tf.sparse.from_dense(y))
        ],
        floats(7, 5, 4),
        SPELLINGS,
        i32([7, 5, 6, 7, 6]),
        keep=[2],
    ),
    "IsotonicRegression": case(
        lambda x: [tf.nn.isotonic_regression(x), tf.nn.isotonic_regression(x, False, 1)], IMAGES * 2, types=SIGNED[:3]
    ),
    "accidental hits": case(
        lambda x, y: [tf.nn.compute_accidental_hits(x, y, 2), tf.nn.all_candidate_sampler(x, 2, 6, True)],
        i64([[1, 4], [5, 0], [2, 2]]),
        i64([2, 1, 3, 1]),
        keep=[1],
    ),
    "fractional pools": case(
        lambda x: fractional_pools(x, False), floats(2, 17, 23, 2) * 9, types=SIGNED[::2], keep=[1, 2]
    ),
    "pseudo-random fractional pools": case(lambda x: fractional_pools(x, True), floats(2, 17, 23, 2)),
    "kernel gradients": case(
        lambda x, v: [
            raw.Conv2DBackpropFilter(
                input=x, filter_sizes=KERNEL.shape, out_backprop=other(2, 4, 4, 6), strides=[1, 2, 2, 1], padding="SAME"
            ),
            tf.nn.depthwise_conv2d_backprop_filter(x, (3, 2, 4, 2), other(2, 5, 7, 8), [1] * 4, "VALID"),
            raw.Conv3DBackpropFilterV2(
                input=v, filter_sizes=(2, 3, 1, 2, 2), out_backprop=v * v, strides=[1] * 5, padding="SAME"
            ),
        ],
        IMAGES,
        VOLUMES,
    ),
    "Conv2D": case(
        lambda x: [tf.nn.conv2d(x, like(x, KERNEL), s, p) for s in (1, [2, 3]) for p in (*PADDINGS, EXPLICIT)],
        IMAGES,
        types=WIDE,
    ),
    "Conv2D dilated and grouped": case(
        lambda x: [tf.nn.conv2d(x, KERNEL, 1, "SAME", dilations=[2, 3]), tf.nn.conv2d(x, KERNEL[:, :, :2], 1, "SAME")],
        IMAGES,
        keep=[-1],
    ),
    "Conv2D with a computed kernel": case(lambda x, k: tf.nn.conv2d(x, k, 2, "SAME"), IMAGES, KERNEL, keep=range(4)),
    "Conv": case(lambda x: raw.Conv(input=x, filter=KERNEL, strides=[1, 2, 1, 1], padding="SAME"), IMAGES, keep=[-1]),
    "conv1d": case(lambda x: tf.nn.conv1d(x, KERNEL[0], 2, "SAME"), IMAGES, keep=[-1]),
    "Conv3D": case(lambda x: [tf.nn.conv3d(x, KERNEL_3D, [1, 2, 1, 2, 1], p) for p in PADDINGS], VOLUMES),
    "FusedPadConv2D": case(
        lambda x: raw.FusedPadConv2D(
            input=x, paddings=EXPLICIT, filter=KERNEL, mode="REFLECT", strides=[1] * 4, padding="VALID"
        ),
        IMAGES[:1],  # TensorFlow's kernel differs from its own Pad and Conv2D past the first image
    ),
    "DepthwiseConv2dNative": case(
        lambda x: [tf.nn.depthwise_conv2d(x, KERNEL, [1, 2, 2, 1], p) for p in (*PADDINGS, EXPLICIT)], IMAGES
    ),
    "Conv2DBackpropInput": case(
        lambda x: [
            tf.nn.conv2d_transpose(x, other(3, 2, 5, 4), [tf.shape(x)[0], h, w, 5], 2, p)
            for h, w, p in [(14, 16, "SAME"), (13, 15, "SAME"), (tf.shape(x)[1] * 2 + 1, 17, "VALID")]
        ],
        IMAGES,
    ),
    "DepthwiseConv2dNativeBackpropInput": case(
        lambda x: tf.nn.depthwise_conv2d_backprop_input([2, 13, 16, 2], KERNEL[:, :, :2, :2], x, [1, 2, 2, 1], "SAME"),
        IMAGES,
    ),
    "Conv3DBackpropInputV2": case(
        lambda x: tf.nn.conv3d_transpose(x, other(2, 3, 1, 3, 2), [2, 10, 12, 8, 3], 2), VOLUMES
    ),
    "MaxPool": case(
        lambda x: [tf.nn.max_pool2d(x, 3, [2, 1], p) for p in (*PADDINGS, EXPLICIT)], IMAGES - 3, types=SIGNED
    ),
    "MaxPool across channels": case(lambda x: tf.nn.max_pool2d(x, [1, 1, 1, 2], [1, 1, 1, 2], "VALID"), IMAGES),
    "MaxPoolV2": case(
        lambda x: raw.MaxPoolV2(input=x, ksize=[1, 2, 3, 1], strides=[1, 3, 2, 1], padding="SAME"), IMAGES
    ),
    "AvgPool": case(
        lambda x: [tf.nn.avg_pool2d(x, [3, 2], s, p) for s in (1, 3) for p in PADDINGS], IMAGES, types=WIDE
    ),
    "pools in three dims": case(lambda x: [f(x, 2, 2, "SAME") for f in (tf.nn.max_pool3d, tf.nn.avg_pool3d)], VOLUMES),
    "MaxPoolWithArgmax": case(
        lambda x: [tf.nn.max_pool_with_argmax(x, 3, 2, p, include_batch_in_index=p == "SAME") for p in PADDINGS],
        IMAGES.round(),
    ),
    "Dilation2D": case(
        lambda x: [
            f(y, KERNEL[..., 0], [1, 2, 1, 1], "SAME", "NHWC", [1, 1, 2, 1])
            for f, y in ((tf.nn.dilation2d, x), (tf.nn.erosion2d, x), (tf.nn.dilation2d, x[:, :, :1]))
        ],
        IMAGES,
    ),
    "ExtractImagePatches": case(
        lambda x: [tf.image.extract_patches(x, [1, 3, 2, 1], [1, 2, 3, 1], [1, 1, 2, 1], p) for p in PADDINGS],
        IMAGES,
        types=SIGNED,
    ),
    "large patches": case(
        lambda x: tf.image.extract_patches(x, [1, 9, 9, 1], [1, 4, 4, 1], [1] * 4, "SAME"), IMAGES, keep=[-1]
    ),
    "ExtractVolumePatches": case(
        lambda x: tf.extract_volume_patches(x, [1, 2, 3, 1, 1], [1, 2, 1, 2, 1], "SAME"), VOLUMES
    ),
    "SpaceToBatchND": case(lambda x: tf.space_to_batch(x, [2, 3], [[1, 0], [2, 2]]), IMAGES, types=SIGNED),
    "BatchToSpaceND": case(
        lambda x, c: [tf.batch_to_space(x, [2], cut) for cut in ([[1, 0]], [[0, 3]], c)], IMAGES, i32([[2, 1]])
    ),
    "SpaceToBatch": case(
        lambda x: raw.BatchToSpace(
            input=raw.SpaceToBatch(input=x, paddings=[[1, 0], [2, 2]], block_size=2)[::-1],
            crops=[[0, 1], [1, 0]],
            block_size=2,
        ),
        IMAGES,
    ),
    "DepthToSpace": case(
        lambda x: [tf.nn.depth_to_space(x, 2), tf.nn.space_to_depth(x, 2)], floats(2, 4, 6, 8), types=SIGNED
    ),
    "fake quantisation": case(
        lambda x: [
            tf.quantization.fake_quant_with_min_max_args(x, -1.3, 2.1, 4, True),
            tf.quantization.fake_quant_with_min_max_args(tf.round(x * 4) / 2, -128, 127),
            tf.quantization.fake_quant_with_min_max_vars(x, 0.4, x[0, 0, 0, 0] + 5),
            tf.quantization.fake_quant_with_min_max_vars_per_channel(x, -positive(4), positive(4)[::-1], 3),
        ],
        IMAGES,
    ),
    "QuantizeAndDequantize": case(
        lambda x: [
            raw.QuantizeAndDequantizeV2(input=x, input_min=0.0, input_max=0.0, num_bits=5),
            raw.QuantizeAndDequantizeV2(
                input=x, input_min=0.0, input_max=2.0, range_given=True, signed_input=False, round_mode="HALF_UP"
            ),
            raw.QuantizeAndDequantizeV3(input=x, input_min=-1.0, input_max=2.0, num_bits=4, narrow_range=True),
            raw.QuantizeAndDequantizeV4(input=x, input_min=-1.0, input_max=2.0),
            raw.QuantizeAndDequantizeV2(input=x, input_min=tf.zeros(7), input_max=tf.zeros(7), axis=1),
            raw.QuantizeAndDequantizeV3(
                input=x, input_min=-positive(4), input_max=positive(4)[::-1], num_bits=6, axis=3
            ),
        ],
        IMAGES,
    ),
    "Dequantize": case(
        lambda x: [
            tf.quantization.dequantize(quantised(y, dtype), -1.3, 4.0, mode)
            for y, dtype in ((x, tf.qint8), (abs(x), tf.quint8))
            for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")
        ],
        X,
    ),
    "LSTMBlockCell": case(
        lambda x, h: [
            raw.LSTMBlockCell(x=x, cs_prev=-h, h_prev=h, **LSTM, use_peephole=p, cell_clip=c)
            for p, c in ((False, -1), (True, 1))
        ],
        X,
        floats(3, 3),
    ),
    **{
        name: case(
            lambda x, h, name=name: (
                [
                    getattr(raw, name)(
                        seq_len_max=i64(4), x=x, cs_prev=-h, h_prev=h, **LSTM, use_peephole=p, cell_clip=c
                    )
                    for p, c in ((False, -1), (True, 1))
                ]
                + [getattr(raw, name)(seq_len_max=i64(2), x=x, cs_prev=-h, h_prev=h, **LSTM, cell_clip=-1).h]
            ),
            floats(4, 2, 5),
            floats(2, 3),
        )
        for name in ("BlockLSTM", "BlockLSTMV2")
    },
    "GRUBlockCell": case(
        lambda x, h: raw.GRUBlockCell(
            x=x, h_prev=h, w_ru=floats(8, 6), w_c=floats(8, 3), b_ru=floats(6), b_c=floats(3)
        ),
        X,
        floats(3, 3),
    ),
}
