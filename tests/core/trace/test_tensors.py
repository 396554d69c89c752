"""Functions of arrays of any rank, with NumPy as the oracle on arrays of other sizes than the sample's."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import onnxhub
from tests.core.trace.oracle import session_of


def images(count, height, width):
    return np.random.default_rng([count, height, width]).integers(0, 256, (count, height, width, 3), np.uint8)


def marked(x):
    x = x.astype(np.float32)
    corner = x[:, :2, :2]
    corner *= 0
    x[..., 0] += 1
    return x


def centre(x):
    height, width = x.shape[1:3]
    return x[:, height // 2 - 2 : height // 2 + 2, width // 2 - 2 : width // 2 + 2].mean(axis=(1, 2))


ANY_SIZE = {
    "scaled": lambda x: x / 255,
    "standardised": lambda x: (x.astype("float32") / 255 - [0.4, 0.5, 0.6]) / np.array([0.2, 0.3, 0.1]),
    "channels reversed and first": lambda x: x[..., ::-1].transpose(0, 3, 1, 2),
    "every other pixel": lambda x: x[:, ::2, 1:-1:2],
    "grey": lambda x: x @ np.array([0.299, 0.587, 0.114]),
    "figures of each image": lambda x: np.stack([x.mean(axis=(1, 2, 3)), x.std(axis=(1, 2, 3))], axis=1),
    "each to its own range": lambda x: x / np.maximum(x.max(axis=(1, 2, 3), keepdims=True), 1),
    "flattened": lambda x: x.reshape(len(x), -1),
    "mirrored and padded": lambda x: np.pad(np.flip(x, 2), [(0, 0), (1, 2), (0, 1), (0, 0)]),
    "bytes that wrap": lambda x: x + 200,
    "an edit through a view": marked,
    "a slice by its own sizes": centre,
}


@pytest.mark.parametrize("name", ANY_SIZE)
@pytest.mark.parametrize(("inputs", "size"), [(None, (8, 6)), ("image[N,H,W,3]", (11, 9))], ids=["fixed", "free"])
def test_a_batch_of_images(name, inputs, size):
    function, fresh = ANY_SIZE[name], images(3, *size)
    session = session_of(onnxhub.convert(function, images(4, 8, 6), inputs=inputs))
    (ours,) = session.run(None, {"image" if inputs else "X": fresh})
    assert ours.dtype == function(fresh).dtype
    np.testing.assert_allclose(ours, function(fresh), rtol=1e-6, atol=1e-6)


def test_a_model_on_flattened_images_with_no_sample():
    model = LogisticRegression().fit(images(20, 4, 4).reshape(20, -1) / 255, np.arange(20) % 3)

    def predict(x):
        return model.predict_proba(x.reshape(x.shape[0], -1) / 255)

    (ours,) = session_of(onnxhub.convert(predict, inputs="x=uint8[N,4,4,3]")).run(None, {"x": images(5, 4, 4)})
    np.testing.assert_allclose(ours, predict(images(5, 4, 4)), rtol=1e-9)


def test_series_of_any_length():
    def figures(x):
        return {"step": np.abs(np.diff(x, axis=1)).mean(axis=1), "last": x[:, -3:]}

    conversion = onnxhub.convert(figures, np.arange(40.0).reshape(4, 10) ** 2, inputs="series[N,T]")
    fresh = np.random.default_rng(0).normal(size=(2, 7))
    for ours, theirs in zip(session_of(conversion).run(None, {"series": fresh}), figures(fresh).values(), strict=True):
        np.testing.assert_allclose(ours, theirs)


def test_a_mean_over_the_batch_is_refused():
    with pytest.raises(onnxhub.UnsupportedError, match="mixes the rows"):
        onnxhub.convert(lambda x: x - x.mean(axis=0), images(4, 8, 6))
