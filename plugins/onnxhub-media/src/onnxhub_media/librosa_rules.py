"""librosa's loading and its spectral figures in traced code. Windows and filter banks are librosa's own constants."""

import functools
from typing import Any

import librosa
import numpy as np
import scipy.fft

from onnxhub import UnsupportedError
from onnxhub.ir import Value
from onnxhub.trace import decoded, headers, on_table
from onnxhub_media.plugin import registry


@registry.rule("librosa.core.audio.load")
def load(
    path: Any,
    *,
    sr: Any = 22050,
    mono: bool = True,
    offset: float = 0.0,
    duration: float | None = None,
    res_type: str = "soxr_hq",
) -> tuple[Any, Any]:
    rates = headers(path)
    if not mono or (sr is None and len(rates) > 1):
        raise UnsupportedError("load can be traced for one channel, and at one sample rate: give sr")
    rate = sr or rates[0]
    how = {"rate": int(rate), "seconds": duration, "start": offset, "resampler": res_type}
    return decoded(path, "librosa", converts=sr is not None, **how), rate


class _Spectrum:
    """The result of `stft`. The file has no complex numbers, so only their sizes can be taken."""

    def __init__(self, powers: Any) -> None:
        self._powers = powers

    def __abs__(self) -> Any:
        return np.sqrt(self._powers)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise UnsupportedError("the result of stft can be traced through abs or np.abs only")


def _powers(window: Any, hop: int, waves: Value) -> Value:
    """`[N, bins, frames]`. librosa transforms in float64, and keeps float32."""
    op = waves.op
    parts = op.STFT(waves.astype(np.float64)[..., None], hop, window.astype(np.float64), len(window), onesided=1)
    parts = parts.astype(waves.dtype)
    powers = op.Transpose(op.ReduceSum(parts * parts, [3], keepdims=0), perm=[0, 2, 1])
    length = waves.dims[1]
    frames = 1 + (length - len(window)) // hop if isinstance(length, int) else None
    return powers.refine((waves.dims[0], len(window) // 2 + 1, frames))


def _as_tensor(window: Any, hop: int, waves: Any) -> Value:
    return _powers(window, hop, waves if isinstance(waves, Value) else waves.matrix())


def _padded(count: int, mode: str, waves: Any) -> Value:
    """NumPy reflects a short sound again and again, where ONNX's Pad fails."""
    x = waves if isinstance(waves, Value) else waves.matrix()
    op, last = x.op, x.op.size(x, 1) - 1
    if mode != "reflect":
        return op.Pad(x, [0, count, 0, count], mode=mode)
    places = op.Mod(op.Range(-count, last + count + 1, 1), op.Max(2 * last, 1))
    return op.Gather(x, last - abs(places - last), axis=1)


def _spectrum(
    y: Any,
    n_fft: int = 2048,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Any = "hann",
    center: bool = True,
    pad_mode: str = "constant",
) -> Any:
    if y.ndim != 1 or pad_mode not in ("constant", "edge", "reflect"):
        raise UnsupportedError("a spectrum can be traced for one channel, with the pad_mode constant, edge or reflect")
    weights = librosa.util.pad_center(librosa.filters.get_window(window, win_length or n_fft), size=n_fft)
    padded = on_table(functools.partial(_padded, n_fft // 2, pad_mode), y[None])[0] if center else y
    if len(padded) < n_fft:
        raise ValueError(f"a sound has under {n_fft} samples")
    return on_table(functools.partial(_as_tensor, weights, hop_length or (win_length or n_fft) // 4), padded[None])[0]


@registry.rule("librosa.core.spectrum.stft")
def stft(y: Any, **options: Any) -> _Spectrum:
    return _Spectrum(_spectrum(y, **options))


_OF_THE_SPECTRUM = ("win_length", "window", "center", "pad_mode")


@registry.rule("librosa.feature.spectral.melspectrogram")
def mel_spectrogram(
    *,
    y: Any = None,
    sr: float = 22050,
    S: Any = None,
    n_fft: int = 2048,
    hop_length: int = 512,
    power: float = 2.0,
    **options: Any,
) -> Any:
    of_spectrum = {name: options.pop(name) for name in _OF_THE_SPECTRUM if name in options}
    if S is None:
        S = _spectrum(y, n_fft, hop_length, **of_spectrum) ** (power / 2)
    elif n_fft // 2 + 1 != S.shape[0]:
        n_fft = 2 * (S.shape[0] - 1)
    return np.dot(librosa.filters.mel(sr=sr, n_fft=n_fft, **options), S)


@registry.rule("librosa.core.spectrum.power_to_db")
def power_to_db(S: Any, *, ref: Any = 1.0, amin: float = 1e-10, top_db: float | None = 80.0) -> Any:
    level = ref(S) if callable(ref) else abs(ref)
    decibels = (10 * np.log10(np.maximum(amin, S)) - 10 * np.log10(np.maximum(amin, level))).astype(S.dtype)
    return decibels if top_db is None else np.maximum(decibels, decibels.max() - top_db)


@registry.rule("librosa.core.spectrum.amplitude_to_db")
def amplitude_to_db(S: Any, *, ref: Any = 1.0, amin: float = 1e-5, top_db: float | None = 80.0) -> Any:
    sizes = abs(S)
    return power_to_db(sizes**2, ref=(ref(sizes) if callable(ref) else ref) ** 2, amin=amin**2, top_db=top_db)


@registry.rule("librosa.feature.spectral.mfcc")
def mfcc(
    *,
    y: Any = None,
    sr: float = 22050,
    S: Any = None,
    n_mfcc: int = 20,
    dct_type: int = 2,
    norm: Any = "ortho",
    lifter: float = 0,
    mel_norm: Any = "slaney",
    **options: Any,
) -> Any:
    if lifter < 0:
        raise ValueError("lifter is negative")
    decibels = power_to_db(mel_spectrogram(y=y, sr=sr, norm=mel_norm, **options)) if S is None else S
    cosines = scipy.fft.dct(np.eye(decibels.shape[0], dtype=decibels.dtype), axis=0, type=dct_type, norm=norm)
    if lifter:
        cosines = cosines * (1 + lifter / 2 * np.sin(np.pi * np.arange(1, len(cosines) + 1) / lifter))[:, None]
    return np.dot(cosines[:n_mfcc].astype(decibels.dtype), decibels)


@registry.rule("librosa.util.utils.fix_length")
def fix_length(data: Any, *, size: int, axis: int = -1) -> Any:
    axis %= data.ndim
    padded = np.pad(data, [(0, size if one == axis else 0) for one in range(data.ndim)])
    sizes = [size if one == axis else data.shape[one] for one in range(data.ndim)]
    return padded[(*[slice(None)] * axis, slice(size))].reshape(sizes)


@registry.rule("librosa.util.utils.normalize")
def normalize(S: Any, *, axis: int | None = 0) -> Any:
    if not np.isfinite(S).all():
        raise ValueError("what is normalised is not finite")
    peaks = np.abs(S).max(axis=axis, keepdims=True)
    return S / np.where(peaks < np.finfo(S.dtype).tiny, 1, peaks).astype(S.dtype)
