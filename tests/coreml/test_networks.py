"""Each file is held to the torch module that it was made from."""

import coremltools as ct
import coremltools.optimize.coreml as compress
import numpy as np
import pytest
import torch
from coremltools.models.neural_network import quantization_utils
from torch import nn
from torch.nn import functional as F

import onnxhub
from tests.coreml import networks
from tests.coreml.networks import FORMS, Lambda, answers, assert_matches, built, numbers, saved, to_core_ml, tokens
from tests.runtimes import run_on

IMAGES, MAPS, SIGNALS = numbers(2, 3, 21, 18), numbers(2, 4, 7, 10), numbers(2, 4, 9)
VOLUMES = numbers(1, 2, 4, 5, 6)


def assign(x):
    y = x * 2
    y[:, 1, 2:5] = x[:, 0, :3]
    return y


ARCHITECTURES = {
    "resnet": (networks.resnet, IMAGES),
    "mobilenet": (networks.mobilenet, IMAGES),
    "encoder": (networks.Encoder, tokens(2, 12)),
    "lstm": (lambda: networks.text_model(nn.LSTM, num_layers=2, bidirectional=True), tokens(2, 7)),
    "gru": (lambda: networks.text_model(nn.GRU), tokens(2, 7)),
}
LAYERS = {
    "dilated": (lambda: nn.Conv2d(4, 6, (3, 2), (2, 1), (2, 1), (2, 3), groups=2), MAPS),
    "same": (lambda: nn.Conv2d(4, 2, (2, 4), padding="same"), MAPS),
    "conv1d": (lambda: nn.Sequential(nn.Conv1d(4, 3, 3, 2, 1), nn.MaxPool1d(2)), SIGNALS),
    "transposed": (lambda: nn.ConvTranspose2d(4, 6, 3, 2, 1, groups=2), MAPS),
    "output padding": (lambda: nn.ConvTranspose2d(4, 2, 3, 2, 1, output_padding=1), MAPS),
    "max ceil": (lambda: nn.MaxPool2d(3, 2, 1, ceil_mode=True), MAPS),
    "mean ceil": (lambda: nn.AvgPool2d(3, 2, 1, ceil_mode=True), MAPS),
    "mean without pads": (lambda: nn.AvgPool2d(3, 2, 1, count_include_pad=False), MAPS),
    "adaptive": (lambda: nn.AdaptiveAvgPool2d((3, 4)), MAPS),
    "nearest": (lambda: nn.Upsample(scale_factor=(2, 3)), MAPS),
    "bilinear": (lambda: nn.Upsample((9, 13), mode="bilinear"), MAPS),
    "corners": (lambda: nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True), MAPS),
    "pixel shuffle": (lambda: nn.PixelShuffle(2), numbers(1, 8, 3, 2)),
    "pads": (lambda: nn.Sequential(nn.ReflectionPad2d((1, 2, 0, 3)), nn.ReplicationPad2d(1), nn.ZeroPad2d(2)), MAPS),
    "norms": (lambda: nn.Sequential(nn.GroupNorm(2, 4), nn.InstanceNorm2d(4), nn.LocalResponseNorm(3, 2.0)), MAPS),
    "layer norm": (lambda: nn.LayerNorm((7, 10)), MAPS),
    "activations": (lambda: nn.Sequential(nn.PReLU(4), nn.ELU(0.7), nn.LeakyReLU(0.3), nn.GELU("tanh")), MAPS),
    "smooth": (lambda: nn.Sequential(nn.Mish(), nn.Softplus(2), nn.Softsign(), nn.LogSoftmax(1)), MAPS),
    "slices": (lambda: Lambda(lambda x: torch.cat([x[:, 1, 1::2, -3:], x[:, -1, :3, 2:9:3].flip(1)], 2)), MAPS),
    "reductions": (lambda: Lambda(lambda x: x.amax(1) + x.mean((1, 2))[:, None] + x.logsumexp(1).cumsum(2)), MAPS),
    "where": (lambda: Lambda(lambda x: torch.where((x > 0) & (x < 1), x.abs().sqrt(), x.clamp(-1, 2) ** 2)), MAPS),
    "top": (lambda: Lambda(lambda x: x.topk(3)[0] + x.argmax(-1, True) + x.topk(3)[1]), MAPS),
    "triangle": (lambda: Lambda(lambda x: torch.stack([x.tril(), x.triu(1)], 2).repeat(1, 2, 1, 1, 1)), MAPS),
    "normalize": (lambda: Lambda(lambda x: F.normalize(x) @ x.transpose(-1, -2)), MAPS),
    "volumes": (
        lambda: nn.Sequential(nn.Conv3d(2, 4, (3, 2, 1), 1, (1, 0, 2), groups=2), nn.AvgPool3d(2, 2, 1)),
        VOLUMES,
    ),
    "one hot": (lambda: Lambda(lambda x: F.one_hot(x.argmax(1), 4).float()), SIGNALS),
    "assignment": (lambda: Lambda(assign), MAPS),
    "rnn": (lambda: Lambda(lambda x, cell: cell(x)[0], nn.RNN(9, 3)), SIGNALS),
    "last state": (lambda: Lambda(lambda x, cell: cell(x)[1][1], nn.LSTM(9, 3, bidirectional=True)), SIGNALS),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", [*ARCHITECTURES, *(pytest.param(name, marks=pytest.mark.slow) for name in LAYERS)])
def test_network_matches_torch(name, form, tmp_path):
    make, x = (ARCHITECTURES | LAYERS)[name]
    module = built(make)
    assert_matches(saved(to_core_ml(module, x, form), tmp_path), module, x)


@pytest.mark.parametrize("form", FORMS)
def test_windows_and_resizing_match_torch(form):
    names = ["output padding", "max ceil", "mean ceil", "bilinear", "nearest", "pads"]
    module = built(lambda: nn.Sequential(*(LAYERS[name][0]() for name in names)))
    assert_matches(to_core_ml(module, MAPS, form), module, MAPS)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["resnet", "encoder", "lstm"])
def test_flexible_sizes_are_free(name, form):
    make, x = ARCHITECTURES[name]
    module = built(make)
    if name == "resnet":
        shape, other = ct.EnumeratedShapes([x.shape, (1, 3, 40, 33)]), numbers(1, 3, 40, 33)
    else:
        shape, other = (2, ct.RangeDim(1, 20, default=x.shape[1])), tokens(2, 17)
    model = to_core_ml(module, x, form, shape)
    assert_matches(model, module, other)
    assert_matches(model, module, x, inputs=f"x{list(x.shape)}")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("layout", "labels"), [("RGB", list("abcde")), ("BGR", [7, 3, 9, 1, 0])])
def test_image_classifier_scales_pixels_and_names_classes(form, layout, labels):
    module = built(lambda: nn.Sequential(networks.mobilenet(), nn.Softmax(1)))
    pixels = np.random.default_rng(0).integers(0, 256, (1, 3, 12, 10)).astype(np.float32)
    bias = np.float32([-1, 0.5, 2])
    image = ct.ImageType("x", pixels.shape, scale=1 / 64, bias=bias.tolist(), color_layout=layout)
    model = to_core_ml(module, pixels, form, inputs=[image], classifier_config=ct.ClassifierConfig(labels))
    chances, label = sorted(answers(model, pixels), key=np.ndim, reverse=True)
    expected = networks.torch_answer(module, pixels / 64 + bias[:, None, None])
    np.testing.assert_allclose(chances, expected, atol=1e-5)
    assert label.tolist() == [labels[expected.argmax()]]


@pytest.mark.slow
def test_ops_of_ios_18_match_torch():
    def forward(x):
        x = F.pixel_unshuffle(assign(x), 2)
        return F.scaled_dot_product_attention(x, x.cos(), x.sin(), torch.ones(3, 3).tril().bool())

    x = numbers(2, 2, 6, 8)
    model = to_core_ml(Lambda(forward).eval(), x, "mlprogram", minimum_deployment_target=ct.target.iOS18)
    assert_matches(model, forward, x)


@pytest.mark.parametrize("pool", [nn.MaxPool2d, nn.AvgPool2d])
def test_ceil_mode_with_free_sizes(pool):
    module = pool(3, 2, 1, ceil_mode=True).eval()
    model = to_core_ml(module, MAPS, "mlprogram", (2, 4, ct.RangeDim(4, 20, 7), ct.RangeDim(4, 20, 10)))
    assert_matches(model, module, numbers(2, 4, 8, 13))


def dense():
    return nn.Sequential(nn.Linear(64, 48, bias=False))


def test_float16_program_gives_its_rounded_weights_in_float32(tmp_path):
    module, x = built(dense), numbers(3, 64)
    model = to_core_ml(module, x, "mlprogram", compute_precision=ct.precision.FLOAT16)
    assert_matches(saved(model, tmp_path), module.half().float(), x)


def test_recorded_answers_of_a_float16_program_may_be_rounded():
    module, x = built(dense), numbers(3, 64)
    model = to_core_ml(module, x, "mlprogram", compute_precision=ct.precision.FLOAT16)
    exact = to_core_ml(module, x, "mlprogram")
    recorded = networks.torch_answer(module.half(), x.astype(np.float16)).astype(np.float32)
    assert "same answers" in onnxhub.convert(model, x, expected=recorded).report.summary("half")
    for source, expected in [(model, recorded * 1.1), (exact, recorded)]:
        with pytest.raises(onnxhub.MismatchError):
            onnxhub.convert(source, x, expected=expected)


def palettized(**options):
    return compress.palettize_weights, compress.OpPalettizerConfig(mode="uniform", **options)


def quantized(**options):
    return compress.linear_quantize_weights, compress.OpLinearQuantizerConfig(**options)


PRUNED = compress.prune_weights, compress.OpMagnitudePrunerConfig(target_sparsity=0.6)
COMPRESSIONS = {
    "int8": ("iOS16", [quantized(mode="linear")]),
    "table of 6 bits": ("iOS16", [palettized(nbits=6)]),
    "sparse": ("iOS16", [PRUNED]),
    "blocks of int4": ("iOS18", [quantized(mode="linear", dtype="int4", granularity="per_block", block_size=16)]),
    "tables of 3 bits": ("iOS18", [palettized(nbits=3, granularity="per_grouped_channel", group_size=8)]),
    "sparse int8": ("iOS18", [PRUNED, quantized()]),
    "sparse table": ("iOS18", [PRUNED, palettized(nbits=4)]),
}


@pytest.mark.parametrize("name", COMPRESSIONS)
def test_compressed_program_has_the_weights_that_coremltools_unpacks(name, tmp_path):
    target, stages = COMPRESSIONS[name]
    module, x = built(dense), numbers(3, 64)
    model = to_core_ml(module, x, "mlprogram", minimum_deployment_target=ct.target[target])
    for place, (function, config) in enumerate(stages):
        joint = {"joint_compression": True} if place else {}
        model = function(model, compress.OptimizationConfig(config), **joint)
    assert "constexpr" in str(model.get_spec().mlProgram)
    (weight,) = compress.get_weights_metadata(compress.decompress_weights(model)).values()
    module[0].weight.data = torch.from_numpy(weight.val)
    assert_matches(saved(model, tmp_path), module, x)


@pytest.mark.parametrize(("bits", "mode"), [(16, "linear"), (8, "linear"), (5, "linear"), (3, "linear_lut")])
def test_quantised_network_has_the_weights_that_coremltools_unpacks(bits, mode):
    module, x = built(dense), numbers(3, 64)
    model = quantization_utils.quantize_weights(to_core_ml(module, x, "neuralnetwork"), bits, mode)
    stored = model.get_spec().neuralNetwork.layers[0].innerProduct.weights
    if bits == 16:
        assert stored.float16Value
        module.half().float()
    else:
        assert stored.rawValue
        quantization_utils._dequantize_wp(stored, (48, 64))
        module[0].weight.data = torch.tensor(stored.floatValue).reshape(48, 64)
    assert_matches(model, module, x)


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_resnet_18_matches_torch(form, tmp_path):
    module, x = built(lambda: networks.resnet(networks.RESNET_18)), numbers(1, 3, 224, 224)
    assert_matches(saved(to_core_ml(module, x, form), tmp_path), module, x)


@pytest.mark.old_runtime
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["resnet", "mobilenet", "encoder", "lstm"])
def test_network_runs_on_old_runtimes(name, form):
    make, x = ARCHITECTURES[name]
    module = built(make)
    model = to_core_ml(module, x, form)
    for target in ("rs6", "onnxruntime:1.16"):
        (actual,) = run_on(target, onnxhub.convert(model, target=target).model, x).values()
        np.testing.assert_allclose(actual, networks.torch_answer(module, x), rtol=1e-4, atol=2e-5)
