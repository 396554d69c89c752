"""Real tokenizers on small random networks, whose answers move with every token."""

import functools
import tempfile

import numpy as np
import onnxruntime
import torch
import transformers

BERT, ROBERTA, XLM_R = "google-bert/bert-base-cased", "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"
LABELS = ["low", "mid", "top"]
SAMPLE = ["A good film.", "The plot was thin, and far too long!", "no", "I loved it", "What a waste", "Great acting"]
TEXTS = [
    "Åsa's crème brûlée: “superb”!",
    "",
    "NA",
    "one two",
    "three four",
    "東京 и Москва 🎬",
    " padded <pad> [PAD] [SEP] </s> tokens ",
    "much too long for the network to take in " * 20,
]
_FOLDERS = tempfile.TemporaryDirectory()


def new_folder():
    return tempfile.mkdtemp(dir=_FOLDERS.name)


@functools.cache
def folder_of(name=BERT, kind="AutoModelForSequenceClassification", labels=tuple(LABELS), **settings):
    torch.manual_seed(0)
    small = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.AutoConfig.from_pretrained(
        name, initializer_range=0.5, id2label=dict(enumerate(labels)), **small | settings
    )
    getattr(transformers, kind).from_config(config).save_pretrained(path := new_folder())
    transformers.AutoTokenizer.from_pretrained(name, model_max_length=40).save_pretrained(path)
    return path


def run(result, *columns):
    session = onnxruntime.InferenceSession(result.model.SerializeToString())
    arrays = [x if isinstance(x, np.ndarray) else np.array(x, object) for x in columns]
    feeds = dict(zip([port.name for port in session.get_inputs()], arrays, strict=True))
    return dict(zip([port.name for port in session.get_outputs()], session.run(None, feeds), strict=True))


def assert_like_the_pipeline(outputs, ranked, labels=LABELS, scores="probabilities"):
    assert outputs["label"].tolist() == [row[0]["label"] for row in ranked]
    by_label = [{item["label"]: item["score"] for item in row} for row in ranked]
    assert_close(outputs[scores], [[row[label] for label in labels] for row in by_label])


def assert_close(actual, expected):
    if np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=2e-5, strict=False)
        assert np.shape(actual) == np.shape(expected)
    else:
        assert np.asarray(actual).tolist() == np.asarray(expected).tolist()
