"""Networks of rank 5, as the first converters wrote them. Each is built from a torch module's weights."""

import numpy as np
import pytest
import torch
from coremltools.models import datatypes
from coremltools.models.neural_network import NeuralNetworkBuilder
from torch import nn
from torch.nn import functional as F

from tests.coreml.classic import written
from tests.coreml.networks import Lambda, answers, built, numbers, torch_answer


def builder_of(*shape, **options):
    return NeuralNetworkBuilder([("x", datatypes.Array(*shape))], [("y", None)], **options)


def arrays(module):
    return [parameter.detach().numpy() for parameter in module.parameters()]


def test_image_classifier_takes_rows_of_pixels(tmp_path):
    def forward(x, convolution, dense):
        x = convolution(F.pad(x, (1, 0, 1, 0))).relu()
        return dense(F.avg_pool2d(x, 2).permute(0, 2, 3, 1).flatten(1)).softmax(1)

    module = built(lambda: Lambda(forward, nn.Conv2d(3, 2, 3, 2), nn.Linear(8, 3)))
    kernel, offsets, matrix, bias = arrays(module)
    builder = builder_of(3, 8, 8, mode="classifier")
    padding = {"border_mode": "same", "same_padding_asymmetry_mode": "TOP_LEFT_HEAVY"}
    weights = {"W": kernel.transpose(2, 3, 1, 0), "b": offsets, "has_bias": True}
    builder.add_convolution("a", 3, 2, 3, 3, 2, 2, groups=1, input_name="x", output_name="a", **padding, **weights)
    builder.add_activation("b", "RELU", "a", "b")
    builder.add_pooling("c", 2, 2, 2, 2, "AVERAGE", "VALID", "b", "c")
    builder.add_flatten("d", 1, "c", "d")
    builder.add_inner_product("e", matrix, bias, 8, 3, True, "d", "e")
    builder.add_softmax("y", "e", "y")
    builder.set_class_labels(["cat", "dog", "eel"])
    builder.set_pre_processing_parameters(
        ["x"], is_bgr=True, red_bias=-1, green_bias=-2, blue_bias=-3, image_scale=0.02
    )
    pixels = np.random.default_rng(0).integers(0, 256, (5, 3, 8, 8)).astype(np.float32)
    chances, label = answers(written(builder.spec, tmp_path), pixels)
    expected = torch_answer(module, pixels * np.float32(0.02) + np.float32([-3, -2, -1])[:, None, None])
    np.testing.assert_allclose(chances, expected, atol=1e-5)
    assert label.tolist() == np.array(["cat", "dog", "eel"])[expected.argmax(1)].tolist()


LAYERS = {
    "mvn": (lambda b: b.add_mvn("y", "x", "y", False, epsilon=0.1), lambda x: F.instance_norm(x, eps=0.1)),
    "l2": (lambda b: b.add_l2_normalize("y", "x", "y"), lambda x: F.normalize(x.flatten(1)).reshape(x.shape)),
    "crop": (lambda b: b.add_crop("y", 1, 0, 0, 2, 0, ["x"], "y"), lambda x: x[:, :, :-2, 1:]),
    "permute": (lambda b: b.add_permute("y", (0, 3, 1, 2), "x", "y"), lambda x: x.permute(0, 3, 1, 2)),
    "slice": (lambda b: b.add_slice("y", "x", "y", "width", 1, -1, 2), lambda x: x[..., 1:-1:2]),
    "reduce": (lambda b: b.add_reduce("y", "x", "y", "H", "L2"), lambda x: x.norm(dim=2, keepdim=True)),
    "unary": (lambda b: b.add_unary("y", "x", "y", "exp", shift=1, scale=0.5), lambda x: (x / 2 + 1).exp()),
    "scale": (
        lambda b: b.add_scale("y", np.float32([2, 3]), np.float32([1]), True, "x", "y", [2], [1]),
        lambda x: x * torch.tensor([2, 3])[:, None, None] + 1,
    ),
    "reshape": (
        lambda b: b.add_reshape("y", "x", "y", (1, 6, 2, 4), 1),
        lambda x: x.permute(0, 2, 3, 1).reshape(-1, 2, 4, 6).permute(0, 3, 1, 2),
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer_matches_torch(name, tmp_path):
    add, function = LAYERS[name]
    add(builder := builder_of(2, 4, 6))
    x = numbers(3, 2, 4, 6)
    (actual,) = answers(written(builder.spec, tmp_path), x.astype(np.float64))
    np.testing.assert_allclose(actual, torch_answer(function, x), atol=1e-5)


def test_embedding_and_lstm_take_steps_and_rows(tmp_path):
    module = built(lambda: Lambda(lambda x, words, cell: cell(words(x))[0], nn.Embedding(9, 4), nn.LSTM(4, 3)))
    table, *cell = arrays(module)
    matrix, recursion, *biases = ([np.split(part, 4)[gate] for gate in (0, 1, 3, 2)] for part in cell)
    builder = builder_of(1)
    builder.add_embedding("a", table.T, None, 9, 4, False, "x", "a")
    builder.add_unilstm("y", recursion, matrix, list(np.add(*biases)), 3, 4, ["a"], ["y"], output_all=True)
    ids = np.random.default_rng(0).integers(0, 9, (6, 2))
    (actual,) = answers(written(builder.spec, tmp_path), ids[..., None].astype(np.float64))
    np.testing.assert_allclose(actual, torch_answer(module, ids), atol=1e-5)


def test_lstm_clips_its_cell(tmp_path):
    builder, zeros = builder_of(1), [np.zeros((1, 1))] * 4
    wide_open = [np.full(1, 30.0)] * 4
    builder.add_unilstm("y", zeros, zeros, wide_open, 1, 1, ["x"], ["y"], output_all=True, cell_clip_threshold=1.5)
    (actual,) = answers(written(builder.spec, tmp_path), np.zeros((3, 1, 1)), inputs="x[3,1,1]")
    np.testing.assert_allclose(actual.ravel(), np.tanh([1, 1.5, 1.5]), atol=1e-6)


def test_gru_resets_its_state_before_the_product(tmp_path):
    """With a diagonal recursion and no second bias, that is what torch's GRU gives."""
    cell = built(lambda: nn.GRU(4, 3))
    cell.bias_hh_l0.data.zero_()
    cell.weight_hh_l0.data[6:] *= torch.eye(3)
    matrix, recursion, bias, _ = ([np.split(part, 3)[gate] for gate in (1, 0, 2)] for part in arrays(cell))
    builder = builder_of(4)
    builder.add_gru("y", recursion, matrix, bias, 3, 4, ["x"], ["y"], "TANH", "SIGMOID", reverse_input=True)
    x = numbers(5, 2, 4)
    (actual,) = answers(written(builder.spec, tmp_path), x.astype(np.float64))
    np.testing.assert_allclose(actual, torch_answer(lambda x: cell(x.flip(0))[1], x), atol=1e-5)


def test_loop_keeps_what_it_overwrites_without_reading(tmp_path):
    builder = builder_of(3, disable_rank5_shape_mapping=True)
    for name in ("power", "last"):
        builder.add_copy(name, "x", name)
    body = NeuralNetworkBuilder(nn_spec=builder.add_loop("loop", max_iterations=3).loop.bodyNetwork)
    body.add_copy("a", "power", "last")
    body.add_multiply_broadcastable("b", ["power", "x"], "next")
    body.add_copy("c", "next", "power")
    builder.add_copy("y", "last", "y")
    assert answers(written(builder.spec, tmp_path), np.array([1.0, 2, 3]))[0].tolist() == [1, 8, 27]
