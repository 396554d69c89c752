"""The CatBoost contest. The peer is CatBoost's own export, which takes numeric features only."""

import onnx

from benchmarks.classic import numbers
from benchmarks.contest import Contest


def catboost(folder):
    """CatBoost, 1,000 trees of depth 6"""
    from catboost import CatBoostRegressor

    model = CatBoostRegressor(iterations=1000, depth=6, thread_count=2, verbose=0, allow_writing_files=False)
    model.fit(*numbers(5000, 0))

    def peer():
        model.save_model(str(folder / "peer.onnx"), "onnx")
        return onnx.load(folder / "peer.onnx")

    return Contest(model, peer, numbers(10_000, 1)[0], lambda rows: model.predict(rows, thread_count=2))
