"""The JSON of `dump_model`, and categories that are no texts, with the model in memory as the oracle."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest

import onnxhub


def table(seed):
    rng = np.random.default_rng(seed)
    size = rng.choice([np.nan, 0, *rng.normal(size=9)], 400)
    town = pd.Categorical(rng.choice([f"town {k}" for k in range(40)], 400), [f"town {k}" for k in range(40)])
    return pd.DataFrame(
        {"size": size, "age": rng.normal(size=400), "town": town, "lift": pd.Categorical(rng.random(400) < 0.5)}
    )


TRAIN, FRESH = table(0), table(1)
AMOUNT = TRAIN["size"].fillna(3) + TRAIN.age + TRAIN.town.cat.codes % 3 + TRAIN.lift.cat.codes * 2
SETTINGS = [
    {},
    {"objective": "multiclass", "num_class": 3, "zero_as_missing": True},
    {"objective": "binary", "boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1},
    {"linear_tree": True},
    {"min_data_in_leaf": 1000},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_a_dump_gives_the_boosters_answers(settings, tmp_path):
    target = AMOUNT.round() % settings.get("num_class", 2) if "objective" in settings else AMOUNT
    usual = {"verbose": -1, "min_data_per_group": 3, "cat_smooth": 1, "min_data_in_leaf": 5}
    booster = lightgbm.train(usual | settings, lightgbm.Dataset(TRAIN, target), 5)
    (tmp_path / "model.json").write_text(json.dumps(booster.dump_model(), sort_keys=bool(settings)))
    (ours,) = onnxhub.run(onnxhub.convert(tmp_path / "model.json", TRAIN).model, FRESH).values()
    np.testing.assert_allclose(ours.reshape(-1), booster.predict(FRESH).reshape(-1), rtol=1e-5, atol=1e-6)


def test_a_dump_that_lacks_a_part_is_refused(tmp_path):
    dump = lightgbm.train({"verbose": -1}, lightgbm.Dataset(TRAIN, AMOUNT), 1).dump_model()
    del dump["tree_info"][0]["tree_structure"]["threshold"]
    (tmp_path / "model.json").write_text(json.dumps(dump))
    with pytest.raises(onnxhub.OnnxHubError, match="it lacks 'threshold'"):
        onnxhub.convert(tmp_path / "model.json")


def test_a_tree_that_is_deeper_than_other_json_may_be(tmp_path):
    rows, settings = np.eye(130), {"num_leaves": 130, "min_data_in_leaf": 1, "min_data_in_bin": 1, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows, np.arange(130.0) ** 2), 1)
    (tmp_path / "model.json").write_text(json.dumps(booster.dump_model()))
    (ours,) = onnxhub.run(onnxhub.convert(tmp_path / "model.json", verify=False).model, rows).values()
    np.testing.assert_allclose(ours, booster.predict(rows), rtol=1e-5)
