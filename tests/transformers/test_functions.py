"""Functions that call a tokenizer and a network, a pipeline, an encoder or a reranker."""

import functools

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer
from sklearn.linear_model import LogisticRegression

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.transformers.tiny import LABELS, SAMPLE, TEXTS, assert_close, folder_of, run

slow = pytest.mark.slow


@functools.cache
def models():
    encoder = SentenceTransformer(folder_of(kind="AutoModel"))
    head = LogisticRegression(C=50).fit(encoder.encode(SAMPLE), ["good", "bad", "bad", "good", "bad", "good"])
    return {
        "encoder": encoder,
        "head": head,
        "pipeline": transformers.pipeline("text-classification", folder_of()),
        "reranker": CrossEncoder(folder_of(labels=("score",))),
    }


def encoder_and_head(encoder, head, **_):
    return lambda rows: {"x": head.predict_proba(encoder.encode(rows["review"].str.strip().tolist()))}


def tokenizer_and_network(pipeline, **_):
    def predict(rows):
        tokens = pipeline.tokenizer(
            list(rows["review"]), padding=True, truncation=True, max_length=24, return_tensors="pt"
        )
        with torch.no_grad():
            return {"x": pipeline.model(**tokens.to("cpu")).logits.softmax(-1).numpy()}

    return predict


def pipeline_on_a_list(pipeline, **_):
    return lambda rows: {"x": [item["label"] for item in pipeline(rows["review"].tolist(), truncation=True)]}


def text_by_text(encoder, **_):
    return lambda rows: {"x": rows["review"].apply(lambda text: float(encoder.encode(text)[0]))}


def reranker_on_pairs(reranker, **_):
    return lambda rows: {"x": reranker.predict([("a good film", text) for text in rows["review"]])}


@pytest.mark.parametrize(
    "make",
    [
        encoder_and_head,
        *(
            pytest.param(make, marks=slow)
            for make in (tokenizer_and_network, pipeline_on_a_list, text_by_text, reranker_on_pairs)
        ),
    ],
)
def test_a_function_of_a_table(make):
    function = make(**models())
    result = assert_same_answers(function, pd.DataFrame({"review": SAMPLE}))
    assert_close(run(result, np.array(TEXTS, object)[:, None])["x"], function(pd.DataFrame({"review": TEXTS}))["x"])


def usual_app(pipeline, **_):
    def predict(text):
        inputs = pipeline.tokenizer(text.lower(), return_tensors="pt", truncation=True)
        with torch.no_grad():
            chances = torch.softmax(pipeline.model(**inputs).logits, dim=1)
        best = torch.argmax(chances, dim=1).item()
        return {"label": LABELS[best], "score": chances[0][best].item()}

    return predict


def pooled_by_hand(encoder, **_):
    def embed(text):
        tokens = encoder.tokenizer([text], padding="max_length", truncation=True, max_length=12, return_tensors="pt")
        with torch.no_grad():
            states = encoder[0].model(**tokens)[0]
        mask = tokens["attention_mask"].unsqueeze(-1).expand(states.size()).float()
        mean = torch.sum(states * mask, 1) / torch.clamp(mask.sum(1), min=1e-9)
        return {"vector": torch.nn.functional.normalize(mean, p=2, dim=1)[0].tolist()}

    return embed


def pipeline_on_one(pipeline, **_):
    return lambda text: pipeline(text, truncation=True)[0]


def runner_up(pipeline, **_):
    return lambda text: pipeline(text, top_k=2, truncation=True)[1]


def search(encoder, **_):
    known = encoder.encode(SAMPLE, convert_to_tensor=True)

    def nearest(text):
        scores = encoder.similarity(encoder.encode(text), known)[0]
        return {"hit": SAMPLE[int(scores.argmax())], "score": float(scores.max())}

    return nearest


def similarity(encoder, **_):
    def compare(text):
        first, second = encoder.encode([text, "the best " + text], normalize_embeddings=True, prompt="query: ")
        return {"cosine": float(first @ second)}

    return compare


@pytest.mark.parametrize(
    "make",
    [
        usual_app,
        pipeline_on_one,
        *(pytest.param(make, marks=slow) for make in (pooled_by_hand, runner_up, search, similarity)),
    ],
)
def test_a_function_of_one_request(make):
    function = make(**models())
    result = assert_same_answers(function, calls=[{"text": text} for text in SAMPLE])
    for name, values in run(result, np.array(TEXTS, object)[:, None]).items():
        assert_close(values, [function(text)[name] for text in TEXTS])


@slow
def test_pooling_without_the_mask_is_stopped():
    encoder = models()["encoder"]

    def embed(text):
        tokens = encoder.tokenizer(text, return_tensors="pt", truncation=True)
        return encoder[0].model(**tokens).last_hidden_state.mean(1)[0].tolist()

    with pytest.raises(onnxhub.MismatchError):
        onnxhub.convert(embed, calls=[{"text": SAMPLE[0]}], verify=False)


def test_an_option_that_changes_the_answer_is_refused_by_name():
    encoder = models()["encoder"]
    with pytest.raises(onnxhub.UnsupportedError, match="precision"):
        onnxhub.convert(lambda text: encoder.encode(text, precision="int8"), calls=[{"text": "a"}])
