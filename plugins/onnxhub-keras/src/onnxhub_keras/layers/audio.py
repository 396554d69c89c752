"""Spectrograms."""

import math
from typing import Any

import numpy as np

from onnxhub import nn
from onnxhub.ir import Array, Builder, Value
from onnxhub.maths import arctan2
from onnxhub_keras.layers.table import converts
from onnxhub_keras.network import Layer
from onnxhub_keras.ops import shaping, spatial
from onnxhub_keras.ops.table import EPSILON


def _mel_weights(bins: int, bands: int, rate: float, low: float, high: float) -> Array:
    """Triangles at even steps of the mel scale, `[bins, bands]`. The constant bin is left out."""

    def mel(hertz: Any) -> Any:
        return 1127 * np.log1p(hertz / 700)

    places, edges = mel(np.linspace(0, rate / 2, bins))[1:, None], np.linspace(mel(low), mel(high), bands + 2)
    rising, falling = (places - edges[:-2]) / np.diff(edges)[:-1], (edges[2:] - places) / np.diff(edges)[1:]
    return np.pad(np.maximum(np.minimum(rising, falling), 0), [(1, 0), (0, 0)])


@converts("MelSpectrogram")
def mel_spectrogram(
    op: Builder,
    x: Value,
    *,
    layer: Layer,
    fft_length: int,
    sequence_stride: int,
    sequence_length: int | None,
    window: Any,
    sampling_rate: float,
    num_mel_bins: int,
    min_freq: float,
    max_freq: float | None,
    power_to_db: bool,
    top_db: float,
    mag_exp: float,
    min_power: float,
    ref_power: float,
) -> Value:
    real, imaginary = spatial.stft(
        op, x.astype(layer.dtype), sequence_length or fft_length, sequence_stride, fft_length, window
    )
    weights = _mel_weights(
        fft_length // 2 + 1, num_mel_bins, sampling_rate, min_freq, max_freq or int(sampling_rate / 2)
    )
    y = (real * real + imaginary * imaginary) ** (mag_exp / 2) @ weights
    if power_to_db:
        y = op.Log(op.Max(y, min_power)) * (10 / math.log(10)) - 10 * math.log10(max(abs(ref_power), min_power))
        # As in Keras, the floor lies below the loudest point of the whole batch.
        y = op.Max(y, op.ReduceMax(y, keepdims=0) - top_db)
    return shaping.swapaxes(op, y, -1, -2)


@converts("STFTSpectrogram", ignores="frame_length fft_length window periodic scaling")
def stft_spectrogram(
    op: Builder,
    x: Value,
    *,
    real_kernel: Array | None = None,
    imag_kernel: Array | None = None,
    mode: str,
    frame_length: int,
    frame_step: int | None,
    padding: str,
    expand_dims: bool,
    data_format: str | None = None,
) -> Value:
    last, step = spatial.is_last(data_format), frame_step or frame_length // 2 or 1
    signals = op.Transpose(x, perm=[0, 2, 1]) if last else x
    each = op.Flatten(signals, axis=2)[..., None]
    parts = [
        nn.convolution(op, each, k, strides=step, padding=padding) for k in (real_kernel, imag_kernel) if k is not None
    ]
    if mode in ("real", "imag", "stft"):
        y = op.Concat(*parts, axis=2)
    elif mode == "angle":
        y = arctan2(op, parts[1], parts[0])
    else:
        power = parts[0] * parts[0] + parts[1] * parts[1]
        if mode == "psd":
            y = power + op.Pad(power[..., 1:-1], [0, 0, 1] * 2)
        else:
            y = op.Sqrt(op.Max(power, EPSILON))
            y = op.Log(y) if mode == "log" else y

    y = op.Reshape(y, op.vector(op.Shape(signals)[:2], op.Shape(y)[1:]))  # [batch, channels, time, frequency]
    if expand_dims:
        return op.Transpose(y, perm=[0, 2, 3, 1]) if last else y
    y = op.Reshape(op.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, -1])
    return y if last else op.Transpose(y, perm=[0, 2, 1])
