"""Folders, pipelines and models, held to their own libraries on texts that verification has not made."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from PIL import Image
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from sklearn.linear_model import LogisticRegression

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.transformers import tiny
from tests.transformers.tiny import LABELS, SAMPLE, TEXTS, assert_close, assert_like_the_pipeline, folder_of, run

slow = pytest.mark.slow
BART = {"layers": 1, "attention_heads": 2, "ffn_dim": 8}
OTHERS = TEXTS[::-1]


def ranked(path, rows=TEXTS, **options):
    return transformers.pipeline("text-classification", path)(rows, top_k=None, truncation=True, **options)


@pytest.mark.parametrize(
    "name", [tiny.ROBERTA, pytest.param(tiny.BERT, marks=slow), pytest.param(tiny.XLM_R, marks=slow)]
)
def test_a_classifiers_folder_needs_no_sample(name):
    result = assert_same_answers(folder_of(name))
    assert list(map(str, result.report.inputs)) == ["text string[N]"]
    assert_like_the_pipeline(run(result, TEXTS), ranked(folder_of(name)))
    assert run(result, [])["probabilities"].shape == (0, 3)
    # More rows of one length than a group takes.
    assert_like_the_pipeline(run(result, TEXTS[-2:] * 30), ranked(folder_of(name), TEXTS[-2:]) * 30)


def test_pairs_with_independent_labels_from_a_pipeline_in_training_mode():
    pipeline = transformers.pipeline("text-classification", folder_of(problem_type="multi_label_classification"))
    pipeline.model.train()
    result = assert_same_answers(pipeline, inputs=["premise", "hypothesis"])
    assert pipeline.model.training
    pipeline.model.eval()
    rows = [{"text": a, "text_pair": b} for a, b in zip(TEXTS, OTHERS, strict=True)]
    assert_like_the_pipeline(run(result, TEXTS, OTHERS), pipeline(rows, top_k=None, truncation=True))


@slow
def test_a_decoder_without_a_padding_token():
    path = folder_of("openai-community/gpt2")
    texts = list(filter(None, TEXTS))
    assert_like_the_pipeline(run(assert_same_answers(path), texts), ranked(path, texts))


@slow
def test_an_encoder_with_a_decoder():
    sizes = {f"{part}_{name}": size for part in ("encoder", "decoder") for name, size in BART.items()}
    path = folder_of("facebook/bart-large-mnli", init_std=0.5, **sizes)
    assert_like_the_pipeline(run(assert_same_answers(path), TEXTS), ranked(path))


@slow
def test_a_model_in_memory_finds_its_tokenizer_or_takes_tensors():
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder_of())
    assert_like_the_pipeline(run(assert_same_answers(model), TEXTS), ranked(folder_of()))

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder_of())
    sample, fresh = (dict(tokenizer(x, padding=True, truncation=True, return_tensors="np")) for x in (SAMPLE, TEXTS))
    result = assert_same_answers(model, sample, inputs=[f"{name}[N,T]" for name in sample])
    expected = model(**{name: torch.from_numpy(x) for name, x in fresh.items()}).logits.detach()
    assert_close(run(result, *(fresh[port.name] for port in result.report.inputs))["logits"], expected)


def encoder(pooling="mean", *more, **options):
    first = modules.Transformer(folder_of(kind="AutoModel"), max_seq_length=16)
    includes = options.pop("include_prompt", True)
    return SentenceTransformer(modules=[first, modules.Pooling(8, pooling, include_prompt=includes), *more], **options)


ENCODERS = [
    pytest.param(
        lambda: encoder(
            "mean",
            modules.Dense(8, 6),
            modules.Normalize(),
            prompts={"q": "query: "},
            default_prompt_name="q",
            include_prompt=False,
        ),
        id="a prompt and a dense layer",
    ),
    *(pytest.param(lambda p=p: encoder(p), id=p, marks=slow) for p in ("cls", "max", "weightedmean", "lasttoken")),
    pytest.param(lambda: encoder(truncate_dim=4), id="cut short", marks=slow),
]


@pytest.mark.parametrize("make", ENCODERS)
def test_an_encoders_folder(make, tmp_path):
    make().save(str(tmp_path))
    assert_close(
        run(assert_same_answers(tmp_path), TEXTS)["embeddings"], SentenceTransformer(str(tmp_path)).encode(TEXTS)
    )


@slow
def test_an_encoder_feeds_a_head_in_a_chain():
    model = encoder()
    head = LogisticRegression(C=50).fit(model.encode(SAMPLE), list("gbbgbg"))
    outputs = run(assert_same_answers([model, head], pd.DataFrame({"review": SAMPLE})), TEXTS)
    assert_close(outputs["label"], head.predict(model.encode(TEXTS)))
    assert_close(outputs["probabilities"], head.predict_proba(model.encode(TEXTS)))


def test_a_rerankers_folder_takes_pairs(tmp_path):
    CrossEncoder(folder_of(labels=("score",))).save(str(tmp_path))
    expected = CrossEncoder(str(tmp_path)).predict(list(zip(TEXTS, OTHERS, strict=True)))
    assert_close(run(assert_same_answers(tmp_path), TEXTS, OTHERS)["scores"], expected)


def vit():
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.ViTConfig(image_size=32, patch_size=8, initializer_range=0.2, **sizes)
    return config, transformers.ViTImageProcessorPil(size={"height": 32, "width": 32})


def resnet():
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4, 8], depths=[1, 1])
    return config, transformers.ConvNextImageProcessorPil(size={"shortest_edge": 28}, crop_pct=0.875)


def image_folder(make):
    config, processor = make()
    config.id2label = dict(enumerate(LABELS))
    transformers.AutoModelForImageClassification.from_config(config).save_pretrained(path := tiny.new_folder())
    processor.save_pretrained(path)
    return path


PHOTOS = [np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8) for size in ((45, 71), (90, 37), (20, 20))]


@pytest.mark.parametrize("make", [resnet, pytest.param(vit, marks=slow)])
def test_an_image_classifier_takes_any_size(make, tmp_path):
    path = image_folder(make)
    result, pipeline = assert_same_answers(path), transformers.pipeline("image-classification", path)
    for place, pixels in enumerate(PHOTOS):
        assert_like_the_pipeline(run(result, pixels[None]), [pipeline(Image.fromarray(pixels))])
        Image.fromarray(pixels).convert("L").save(tmp_path / f"{place}.png")
    expected = pipeline([str(file) for file in sorted(tmp_path.iterdir())])
    assert_like_the_pipeline(onnxhub.run(result.model, tmp_path), expected)


@slow
@pytest.mark.parametrize("way", ["pipeline", "processor"])
def test_an_image_classifier_in_a_function(way, tmp_path):
    pipeline = transformers.pipeline("image-classification", image_folder(resnet))

    def classify(path):
        image = Image.open(path)
        if way == "pipeline":
            return pipeline(image)[0]
        with torch.no_grad():
            logits = pipeline.model(**pipeline.image_processor(image, return_tensors="pt")).logits
        return {"label": LABELS[logits.argmax(-1).item()], "score": logits.max().item()}

    for place, pixels in enumerate(PHOTOS):
        Image.fromarray(pixels).save(tmp_path / f"{place}.png")
    result = assert_same_answers(classify, calls=[{"path": str(tmp_path / f"{place}.png")} for place in (0, 2)])
    for name, values in run(result, PHOTOS[1][None]).items():
        assert_close(values, [classify(tmp_path / "1.png")[name]])


def edited(tmp_path, *removed, **config):
    path = Path(shutil.copytree(folder_of(), tmp_path / "model"))
    for name in removed:
        (path / name).unlink()
    file = path / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | config))
    return path


@pytest.mark.parametrize(
    ("words", "removed", "config"),
    [
        ("generates text", (), {"architectures": ["BertLMHeadModel"]}),
        ("BertForTokenClassification is no classifier", (), {"architectures": ["BertForTokenClassification"]}),
        ("would be random", (), {"num_hidden_layers": 2}),
        ("has no tokenizer", ("tokenizer.json",), {}),
        ("cannot load", ("model.safetensors",), {}),
        ("upgrade it", (), {"architectures": ["pipeline"]}),
    ],
)
def test_a_folder_is_refused_with_its_cause(tmp_path, words, removed, config):
    with pytest.raises(onnxhub.OnnxHubError, match=words):
        onnxhub.convert(edited(tmp_path, *removed, **config))


@pytest.mark.parametrize("where", ["config", "modules"])
def test_a_folders_own_code_is_not_run(tmp_path, where):
    own = {"AutoModelForSequenceClassification": "own.OwnForSequenceClassification"}
    path = edited(tmp_path, architectures=["OwnForSequenceClassification"], auto_map=own)
    (path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    if where == "modules":
        (path / "modules.json").write_text(json.dumps([{"idx": 0, "name": "0", "path": "", "type": "own.Module"}]))
    with pytest.raises(onnxhub.OnnxHubError, match="--trust-all"):
        onnxhub.convert(path)
    assert not (tmp_path / "ran").exists()


def test_a_generating_pipeline_is_refused_by_name():
    pipeline = transformers.pipeline("text-generation", folder_of("openai-community/gpt2", "AutoModelForCausalLM"))
    with pytest.raises(onnxhub.UnsupportedError, match="TextGenerationPipeline generates text"):
        onnxhub.convert(pipeline)


@slow
def test_a_real_encoder():
    path = snapshot_download(
        "sentence-transformers/all-MiniLM-L6-v2", allow_patterns=["*.json", "vocab.txt", "model.safetensors"]
    )
    assert_close(run(assert_same_answers(path), TEXTS)["embeddings"], SentenceTransformer(path).encode(TEXTS))
