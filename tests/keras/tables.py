"""Small models, as rows: a function from the library's `layers` and the inputs to the outputs, and sample inputs."""

import numpy as np

rng = np.random.default_rng(0)


def floats(*shape):
    return rng.normal(size=(4, *shape)).astype("float32")


def volume(rank, side=7):
    return floats(*[side, side - 1, side - 2][:rank], 4)


def image(height=9, width=12):
    return rng.uniform(0, 255, size=(4, height, width, 3)).astype("float32")


SEQUENCE, OTHER, STATE = floats(5, 4), floats(5, 4), floats(3)
# Trailing, leading and scattered padding, and a row with nothing else.
TOKENS = np.array([[1, 2, 3, 0, 0], [0, 0, 4, 1, 2], [1, 0, 2, 0, 3], [0, 0, 0, 0, 0]], "int32")
MORE_TOKENS = np.array([[1, 0, 3, 1, 0], [2, 0, 0, 1, 2], [1, 1, 2, 4, 3], [0, 3, 0, 0, 0]], "int32")
TEXT = np.array([["The cat, the DOG!"], ["  a\tdog's  Été"], [""], ["the the ... bird cat a cat"]], object)
WORDS = np.array([["the", "cat", ""], ["dog", "emu", "the"], ["[UNK]", "the", "the"], ["é", "", ""]], object)
FIRST = {"data_format": "channels_first"}

BOTH = {}  # Rows that Keras 2 and Keras 3 both have.
KERAS_3 = {}
KERAS_2 = {}


def row(table, name, *args, x=(SEQUENCE,), call=None, **options):
    title = ",".join([*map(repr, args), *(f"{key}={value!r}" for key, value in (options | (call or {})).items())])

    def body(layers, *xs):
        return getattr(layers, name)(*args, **options)(list(xs) if len(xs) > 1 else xs[0], **call or {})

    table[f"{name}({title})".replace(" ", "").replace("'", "")[:110]] = body, x


def embed(layers, tokens):
    return layers.Embedding(5, 4, mask_zero=True)(tokens)


def reader(layers):
    """Its answer shows which steps are masked. Keras 2 takes far longer to build a GRU or an LSTM."""
    return layers.SimpleRNN(2)


for rank in (1, 2, 3):
    x = (volume(rank),)
    row(BOTH, f"Conv{rank}D", 3, 2, strides=2, padding="same", activation="relu", x=x)
    row(KERAS_3, f"Conv{rank}D", 4, 2, dilation_rate=2, groups=2, use_bias=False, padding="same", x=x)
    row(BOTH, f"Conv{rank}DTranspose", 3, 3, strides=2, padding="same", x=x)
    row(KERAS_3, f"Conv{rank}DTranspose", 2, 2, strides=3, x=x)
    row(BOTH, f"AveragePooling{rank}D", 3, 2, "same", x=x)
    row(BOTH, f"MaxPooling{rank}D", 2, x=x)
    row(KERAS_3, f"MaxPooling{rank}D", 2, 3, "same", x=x)
    row(KERAS_3, f"AdaptiveAveragePooling{rank}D", 3, x=x)
    row(KERAS_3, f"AdaptiveMaxPooling{rank}D", 3, x=x)
    row(BOTH, f"GlobalAveragePooling{rank}D", x=x)
    row(KERAS_3, f"GlobalMaxPooling{rank}D", keepdims=True, **FIRST, x=x)
    row(BOTH, f"UpSampling{rank}D", [3, (2, 3), (1, 2, 3)][rank - 1], x=x)
    row(BOTH, f"ZeroPadding{rank}D", [(1, 2), ((1, 2), (0, 3)), (1, 0, 2)][rank - 1], x=x)
    row(BOTH, f"Cropping{rank}D", [(1, 2), ((1, 0), (0, 3)), (1, 0, 2)][rank - 1], x=x)
    row(KERAS_3, f"SpatialDropout{rank}D", 0.5, x=x)
    row(KERAS_3, f"ConvLSTM{rank}D", 2, 2, padding="same", return_sequences=True, x=(floats(3, *[4] * rank, 2),))
for rank in (1, 2):
    x = (volume(rank),)
    row(BOTH, f"DepthwiseConv{rank}D", 2, strides=2, depth_multiplier=2, padding="same", x=x)
    row(BOTH, f"SeparableConv{rank}D", 3, 3, depth_multiplier=2, activation="tanh", x=x)
    row(KERAS_2, f"LocallyConnected{rank}D", 3, 2, strides=2, activation="tanh", x=x)
x = (volume(2),)
row(BOTH, "Conv1D", 3, 3, padding="causal", dilation_rate=2)
row(KERAS_3, "Conv2D", 3, 2, **FIRST, x=x)
row(KERAS_3, "DepthwiseConv2D", 2, dilation_rate=2, padding="same", x=x)
row(BOTH, "Conv2DTranspose", 2, 3, strides=2, output_padding=1, x=x)
row(BOTH, "Conv2DTranspose", 2, (3, 4), strides=2, output_padding=(0, 1), padding="same", x=x)
row(KERAS_3, "Conv2DTranspose", 2, 2, strides=3, padding="same", x=x)
row(KERAS_3, "MaxPooling2D", 2, **FIRST, x=x)
row(BOTH, "ZeroPadding2D", (1, 2), **FIRST, x=x)
row(BOTH, "Cropping2D", (1, 1), **FIRST, x=x)
row(BOTH, "Flatten", **FIRST, x=x)
row(BOTH, "ConvLSTM2D", 2, 2, strides=2, go_backwards=True, return_state=True, x=(floats(3, 5, 4, 2),))
for method in ("bilinear", "bicubic", "lanczos5"):
    row(BOTH, "UpSampling2D", (2, 3), interpolation=method, x=x)
row(KERAS_3, "UpSampling2D", 2, **FIRST, x=x)

for name in ("Add", "Average", "Maximum", "Minimum", "Multiply", "Subtract", "Concatenate"):
    row(BOTH, name, x=(SEQUENCE, OTHER))
    BOTH[f"masked {name}"] = (
        lambda layers, a, b, name=name: reader(layers)(getattr(layers, name)()([embed(layers, a), embed(layers, b)])),
        (TOKENS, MORE_TOKENS),
    )
    BOTH[f"half masked {name}"] = (
        lambda layers, a, b, name=name: reader(layers)(getattr(layers, name)()([embed(layers, a), b])),
        (TOKENS, SEQUENCE),
    )
BOTH["ranks differ"] = lambda layers, a, b: layers.Add()([a, b]), (SEQUENCE, floats(4))
row(BOTH, "Dot", 1, x=(floats(4), floats(4)))
row(BOTH, "Dot", (1, 2), normalize=True, x=(SEQUENCE, floats(3, 5)))
row(KERAS_3, "Dot", (2, 1), x=(floats(2, 3, 4), floats(3)))

for name in ("elu", "exponential", "gelu", "hard_sigmoid", "linear", "mish", "relu", "selu", "sigmoid", "softmax"):
    row(BOTH, "Activation", name)
for name in ("softplus", "softsign", "swish", "tanh"):
    row(BOTH, "Activation", name)
for name in ("celu", "glu", "hard_shrink", "hard_silu", "hard_tanh", "leaky_relu", "log_sigmoid", "log_softmax"):
    row(KERAS_3, "Activation", name)
for name in ("relu6", "soft_shrink", "sparse_plus", "sparse_sigmoid", "sparsemax", "squareplus", "tanh_shrink"):
    row(KERAS_3, "Activation", name)
row(BOTH, "LeakyReLU", 0.1)
row(BOTH, "ELU", 0.5)
row(BOTH, "PReLU", shared_axes=[1])
row(BOTH, "ReLU", 1.0, 0.2, 0.3)
row(BOTH, "ReLU", 0.5)
row(BOTH, "Softmax", 1)
row(BOTH, "Softmax", (1, 2))
row(KERAS_2, "ThresholdedReLU", 0.5)
KERAS_3["a layer as activation"] = lambda layers, x: layers.Dense(3, layers.LeakyReLU(0.1))(x), (SEQUENCE,)

row(BOTH, "Dense", 3, "softmax", use_bias=False)
row(KERAS_3, "Dense", 3, lora_rank=2, x=(floats(4),))
row(KERAS_3, "TernaryDense", 3)
row(KERAS_3, "TernaryDense", 3, threshold=0.2)
row(BOTH, "EinsumDense", "abc,cde->abde", (5, 2, 3), "relu", "de")
row(BOTH, "EinsumDense", "...x,xy->...y", 3, bias_axes="y")
row(KERAS_3, "EinsumDense", "abc,bcd->adb", (2, 5), bias_axes="d")
row(BOTH, "Embedding", 5, 3, x=(TOKENS.astype("float32"),))
KERAS_3["tied embedding"] = (
    lambda layers, x: (both := layers.ReversibleEmbedding(5, 3, logit_soft_cap=2.0))(both(x), reverse=True),
    (TOKENS,),
)
row(BOTH, "BatchNormalization")
row(BOTH, "BatchNormalization", 1, center=False)
row(BOTH, "BatchNormalization", scale=False, renorm=True)
row(KERAS_2, "BatchNormalization", [1, 2])
row(BOTH, "LayerNormalization", [1, 2])
row(BOTH, "LayerNormalization", 1, scale=False)
row(KERAS_3, "LayerNormalization", rms_scaling=True)
row(BOTH, "GroupNormalization", 2, x=x)
row(BOTH, "GroupNormalization", -1, 1, center=False)
row(KERAS_3, "RMSNormalization")
row(BOTH, "UnitNormalization", [1, 2])
KERAS_3["SpectralNormalization"] = lambda layers, x: layers.SpectralNormalization(layers.Dense(3))(x), (SEQUENCE,)
row(BOTH, "Permute", (2, 1))
row(BOTH, "Reshape", (-1, 2))
row(BOTH, "RepeatVector", 3, x=(floats(4),))
for name in ("Dropout", "AlphaDropout", "GaussianNoise", "GaussianDropout", "ActivityRegularization"):
    row(BOTH, name, 0.5)

for name in ("LSTM", "GRU", "SimpleRNN"):
    row(BOTH, name, 3, return_sequences=True, return_state=True)
    row(KERAS_3, name, 3, "relu", go_backwards=True, return_sequences=True, use_bias=False)
    row(KERAS_3, name, 3, "gelu", return_sequences=True)
    for title, options in {
        "last": {"return_state": True},
        "all": {"return_sequences": True},
        "backwards": {"return_sequences": True, "go_backwards": True, "zero_output_for_mask": True},
        "no native activation": {"return_sequences": True, "activation": "swish", "return_state": True},
    }.items():
        (BOTH if name == "GRU" else KERAS_3)[f"masked {name}, {title}"] = (
            lambda layers, x, h, name=name, options=options: getattr(layers, name)(3, **options)(
                embed(layers, x), initial_state=[h, h * 2] if name == "LSTM" else [h], mask=x > 0
            ),
            (TOKENS, STATE),
        )
row(BOTH, "GRU", 3, reset_after=False, recurrent_activation="hard_sigmoid")
row(KERAS_3, "GRU", 3, "gelu", reset_after=False)
row(BOTH, "LSTM", 3, "softsign", "hard_sigmoid", unroll=True)
row(KERAS_2, "LSTM", 3, time_major=False, implementation=1)
for mode in ("concat", "sum", "mul", "ave", None):
    (BOTH if mode == "concat" else KERAS_3)[f"Bidirectional {mode}"] = (
        lambda layers, x, mode=mode: layers.Bidirectional(layers.LSTM(2, return_sequences=True), mode)(
            embed(layers, x)
        ),
        (TOKENS,),
    )
BOTH["Bidirectional, state"] = (
    lambda layers, x, h: layers.Bidirectional(layers.GRU(3, return_state=True))(x, initial_state=[h, h * 2]),
    (SEQUENCE, floats(3)),
)
BOTH["Bidirectional, stacked"] = (
    lambda layers, x: reader(layers)(layers.Bidirectional(layers.GRU(2, return_sequences=True))(embed(layers, x))),
    (TOKENS,),
)
BOTH["stacked cells"] = (
    lambda layers, x: layers.RNN([layers.LSTMCell(3), layers.GRUCell(2)], return_sequences=True)(embed(layers, x)),
    (TOKENS,),
)
BOTH["a mask beside an initial state"] = (
    lambda layers, x, h: reader(layers)(layers.GRU(3, return_sequences=True)(embed(layers, x), initial_state=[h])),
    (TOKENS, STATE),
)
BOTH["Masking"] = lambda layers, x: layers.LSTM(2)(layers.Masking()(x)), (SEQUENCE * (TOKENS > 0)[..., None],)
BOTH["TimeDistributed"] = lambda layers, x: layers.TimeDistributed(layers.Conv2D(2, 2))(x), (floats(3, 4, 4, 2),)
BOTH["TimeDistributed, masked"] = (
    lambda layers, x: reader(layers)(layers.TimeDistributed(layers.Dense(3))(embed(layers, x))),
    (TOKENS,),
)
KERAS_2["TimeDistributed ends an inner mask"] = (
    lambda layers, x: reader(layers)(layers.TimeDistributed(layers.SimpleRNN(3))(embed(layers, x))),
    (np.stack([TOKENS, MORE_TOKENS, TOKENS[::-1]], 1),),
)
BOTH["masked pooling"] = lambda layers, x: layers.GlobalAveragePooling1D()(embed(layers, x)), (MORE_TOKENS,)

row(BOTH, "Attention", use_scale=True, x=(SEQUENCE, OTHER), call={"use_causal_mask": True})
row(BOTH, "Attention", score_mode="concat", x=(SEQUENCE, OTHER), call={"return_attention_scores": True})
row(BOTH, "AdditiveAttention", x=(SEQUENCE, OTHER, floats(5, 4)))
BOTH["masked Attention"] = (
    lambda layers, a, b: layers.Attention()([embed(layers, a), embed(layers, b)]),
    (TOKENS, MORE_TOKENS),
)
for title, (options, call) in {
    "causal": ({}, {"use_causal_mask": True}),
    "scores": ({"value_dim": 5, "output_shape": (2, 3)}, {"return_attention_scores": True}),
    "dropout": ({"dropout": 0.1, "use_bias": False}, {}),
}.items():
    BOTH[f"masked MultiHeadAttention, {title}"] = (
        lambda layers, a, b, options=options, call=call: layers.MultiHeadAttention(2, 3, **options)(
            embed(layers, a), embed(layers, b), **call
        ),
        (TOKENS, MORE_TOKENS),
    )
BOTH["attention in a residual block"] = (
    lambda layers, x: layers.GlobalAveragePooling1D()(
        layers.Add()([e := embed(layers, x), layers.MultiHeadAttention(2, 3)(e, e)])
    ),
    (MORE_TOKENS,),
)
for axes in (None, (2,)):
    BOTH[f"attention over axes {axes}"] = (
        lambda layers, x, axes=axes: layers.MultiHeadAttention(2, 3, attention_axes=axes)(x, x),
        (floats(2, 3, 4),),
    )
BOTH["attention mask"] = (
    lambda layers, x, y, mask: layers.MultiHeadAttention(2, 3)(x, y, x, attention_mask=mask),
    (SEQUENCE, OTHER, floats(5, 5) > -1),
)
BOTH["attention mask of integers"] = (
    lambda layers, x, mask: layers.MultiHeadAttention(2, 3)(x * 30, x, attention_mask=mask[:, None]),
    (SEQUENCE, np.int32(TOKENS > 0)),
)
KERAS_3["gated attention in a window"] = (
    lambda layers, x: layers.MultiHeadAttention(2, 3, use_gate=True, sliding_window=2)(x, x),
    (SEQUENCE,),
)
KERAS_3["grouped attention"] = (
    lambda layers, x: layers.GroupQueryAttention(3, 4, 2, use_gate=True)(
        e := embed(layers, x), e, use_causal_mask=True
    ),
    (TOKENS,),
)

x = (image(),)
for method in ("nearest", "bilinear", "bicubic", "lanczos3", "area"):
    row(BOTH, "Resizing", 5, 17, method, x=x)
for method in ("gaussian", "mitchellcubic"):
    row(KERAS_2, "Resizing", 5, 17, method, x=x)
row(KERAS_3, "Resizing", 4, 5, antialias=True, x=x)
row(KERAS_3, "Resizing", 4, 5, "bicubic", antialias=True, **FIRST, x=(image().transpose(0, 3, 1, 2),))
row(BOTH, "Resizing", 6, 6, crop_to_aspect_ratio=True, x=x)
row(KERAS_3, "Resizing", 6, 6, pad_to_aspect_ratio=True, fill_value=9.0, x=x)
row(KERAS_3, "Resizing", 7, 7, "nearest", x=(image().astype("uint8"),))
row(BOTH, "CenterCrop", 4, 7, x=x)
row(BOTH, "CenterCrop", 11, 7, x=x)
row(KERAS_2, "RandomCrop", 4, 7, x=x)
row(KERAS_3, "AutoContrast", x=x)
row(KERAS_3, "AutoContrast", (-1, 300), x=x)
row(KERAS_3, "ContrastLimitedAdaptiveHistogramEqualization", tile_grid_size=(2, 3), x=x)
row(BOTH, "RandomFlip", x=x)
for name in ("RandomRotation", "RandomZoom", "RandomContrast", "RandomBrightness"):
    row(BOTH, name, 0.3, x=x)
for name in ("AugMix", "CutMix", "MixUp", "RandAugment", "RandomColorJitter", "RandomErasing"):
    row(KERAS_3, name, x=x)
for name in ("RandomElasticTransform", "RandomGaussianBlur", "RandomGrayscale", "RandomInvert", "RandomPerspective"):
    row(KERAS_3, name, x=x)
for name in ("RandomShear", "Solarization", "Mosaic"):
    row(KERAS_3, name, x=x)
for name in ("RandomColorDegeneration", "RandomHue", "RandomSaturation", "RandomSharpness"):
    row(KERAS_3, name, 0.5, x=x)
row(KERAS_3, "RandomPosterization", 4, x=x)
row(BOTH, "RandomTranslation", 0.2, 0.2, x=x)
row(BOTH, "Rescaling", [0.1, 0.2, 0.3], -1.0, x=x)
row(BOTH, "Normalization", mean=[1, 2, 3, 4.0], variance=[1, 0, 3, 4.0])
row(BOTH, "Normalization", axis=None, mean=2.0, variance=3.0, invert=True)
KERAS_3["Pipeline"] = lambda layers, x: layers.Pipeline([layers.Rescaling(0.5), layers.CenterCrop(3, 3)])(x), x

for mode in ("int", "one_hot", "multi_hot", "count"):
    column = np.array([[-1], [0], [0.5], [np.nan]], "float32")
    row(KERAS_3, "Discretization", [-1.0, 0.0, 0.7], output_mode=mode, x=(column,))
    row(KERAS_3, "IntegerLookup", vocabulary=[4, 1], mask_token=0, num_oov_indices=2, output_mode=mode, x=(TOKENS,))
    row(KERAS_3, "StringLookup", vocabulary=["the", "é"], mask_token="", output_mode=mode, x=(WORDS,))
    if mode != "int":
        row(KERAS_3, "CategoryEncoding", 5, mode, x=(TOKENS,))
row(KERAS_2, "Discretization", [-1.0, 0.0, 0.7])
row(KERAS_2, "CategoryEncoding", 5, "count", x=(TOKENS,))
row(BOTH, "Hashing", 1000, salt=[133, 137], x=(WORDS,))
row(BOTH, "Hashing", 1000, salt=5, x=(WORDS,))
row(KERAS_3, "StringLookup", vocabulary=["the"], num_oov_indices=50, salt=7, x=(WORDS,))
row(KERAS_2, "StringLookup", vocabulary=["the", "cat"], x=(WORDS,))
row(KERAS_3, "StringLookup", vocabulary=["a", "b"], invert=True, x=(TOKENS,))
row(KERAS_3, "IntegerLookup", vocabulary=[7, 9], invert=True, mask_token=5, x=(TOKENS,))
row(KERAS_3, "IntegerLookup", vocabulary=[1, 2], idf_weights=[0.5, 2.0], output_mode="tf_idf", x=(TOKENS,))
vocabulary = ["the", "cat", "dogs", "Été", "the cat", "t"]
row(BOTH, "TextVectorization", output_sequence_length=4, vocabulary=vocabulary, x=(TEXT,))
row(KERAS_3, "TextVectorization", standardize=None, vocabulary=vocabulary, x=(TEXT,))
row(KERAS_3, "TextVectorization", ngrams=2, vocabulary=vocabulary, x=(TEXT,))
row(KERAS_3, "TextVectorization", ngrams=2, output_mode="count", vocabulary=vocabulary, x=(TEXT,))
row(KERAS_3, "TextVectorization", split="character", standardize="lower", vocabulary=["t", " ", "é"], x=(TEXT,))
row(KERAS_3, "TextVectorization", split=None, output_mode="multi_hot", vocabulary=["the", "cat"], x=(WORDS,))

x = (floats(200),)
row(KERAS_3, "MelSpectrogram", 64, 20, 48, "hamming", num_mel_bins=8, top_db=20.0, x=x)
row(KERAS_3, "MelSpectrogram", 32, 16, num_mel_bins=4, power_to_db=False, mag_exp=1.0, x=x)
x = (floats(64, 2),)
for mode in ("log", "magnitude", "psd", "real", "imag", "stft"):
    row(KERAS_3, "STFTSpectrogram", mode, 16, 8, x=x)
row(KERAS_3, "STFTSpectrogram", "angle", 16, 8, padding="same", expand_dims=True, x=x)
