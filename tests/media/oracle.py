"""Holds a file to a function of one image, on images of other sizes than those of its calls."""

import io

import numpy as np
from PIL import Image

import onnxhub
from tests.core.trace.oracle import session_of


def pixels(seed, size=None):
    """Noise, or for an odd seed smooth shades with sharp edges."""
    rng = np.random.default_rng(seed)
    height, width = size or rng.integers(5, 120, 2)
    if seed % 2:
        rows, columns = np.mgrid[:height, :width]
        return ((rows[..., None] * rng.uniform(0, 9, 3) + columns[..., None] * rng.uniform(0, 9, 3)) % 256).astype("u1")
    return rng.integers(0, 256, (height, width, 3), np.uint8)


def png(array):
    Image.fromarray(array).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


IMAGES = [*map(pixels, range(10, 40)), pixels(0, (48, 64)), pixels(1, (24, 32)), pixels(2, (72, 96)), pixels(4, (1, 1))]


def converted(function, carry=png):
    return onnxhub.convert(function, calls=[{"image": carry(pixels(seed))} for seed in range(3)])


def pairs(function, carry=png, decode=np.asarray, images=IMAGES):
    """The file's answer and the function's, for each image."""
    session = session_of(converted(function, carry))
    return [(session.run(None, {"image": decode(x)[None]})[0][0], np.asarray(function(carry(x)))) for x in images]


def assert_same_pixels(function, **how):
    for ours, theirs in pairs(function, **how):
        assert ours.dtype == theirs.dtype
        if ours.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)
        else:
            np.testing.assert_array_equal(ours, theirs)
