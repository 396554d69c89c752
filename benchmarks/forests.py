"""Trees beside their own libraries. One thread is timed in processor time, and two by the clock."""

import time
from unittest import mock

import numpy as np
from sklearn.ensemble import RandomForestRegressor

import onnxhub
from benchmarks.contest import one_at_a_time, runner, session
from benchmarks.timing import medians
from onnxhub.passes.forests import costs

ROWS = 10_000


def table(count, width=30, seed=0):
    """A third of the columns is skewed, and a twentieth of the values is missing."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, width))
    mixed = x @ np.random.default_rng(width).normal(size=(width, 4)) / np.sqrt(width)
    y = np.sin(2 * mixed).sum(axis=1) + mixed[:, 0] + x[:, 0] * x[:, 1] + random.normal(0, 0.3, count)
    x[:, ::3] = np.exp(x[:, ::3])
    return np.where(random.random(x.shape) < 0.05, np.nan, x).astype(np.float32), y


def xgboost_model(width=30, classes=0, depth=6):
    import xgboost

    x, y = table(2 * ROWS, width)
    settings = {"n_estimators": 300, "max_depth": depth, "learning_rate": 0.6 / depth, "n_jobs": 1}
    if not classes:
        return xgboost.XGBRegressor(**settings).fit(x, y)
    return xgboost.XGBClassifier(**settings).fit(x, y.argsort().argsort() * classes // len(y))


def lightgbm_model():
    from lightgbm import LGBMRegressor

    return LGBMRegressor(n_estimators=300, n_jobs=1, verbose=-1).fit(*table(2 * ROWS))


def catboost_model():
    from catboost import CatBoostRegressor

    return CatBoostRegressor(1000, depth=6, thread_count=1, verbose=0, allow_writing_files=False).fit(*table(2 * ROWS))


def own_predict(model, rows, threads):
    """The library's fastest call."""
    if hasattr(model, "get_booster"):
        booster = model.get_booster().copy()
        booster.set_param("nthread", threads)
        return lambda: booster.inplace_predict(rows)
    if hasattr(model, "booster_"):
        return lambda: model.booster_.predict(rows, num_threads=threads)
    return lambda: model.predict(rows, thread_count=threads)


def file_of(model, rows, **options):
    return onnxhub.convert(model, rows[:100], verify=False, **options).model.SerializeToString()


def race(functions, threads=1, rounds=15, seconds=0.1):
    """Milliseconds for each, after a check that all give the first one's answers."""
    answers = [function() for function in functions]
    answers = [np.ravel(answer[-1] if isinstance(answer, list) else answer) for answer in answers]
    for answer in answers[1:]:
        np.testing.assert_allclose(answer, answers[0], atol=1e-4)
    clock = time.process_time if threads == 1 else time.perf_counter
    return [1000 * cost for cost in medians(functions, rounds=rounds, seconds=seconds, clock=clock)]


def one_row(files, rows):
    """Milliseconds for two files. Where its memory lies moves a session's speed, so there are several of each."""
    pairs = [[one_at_a_time(session(file, 1), rows) for file in files] for _ in range(9)]
    ours, other = 1000 * np.array([medians(pair, rounds=9, seconds=0.01, clock=time.process_time) for pair in pairs]).T
    return np.median(other) * np.median(ours / other), np.median(other)


def batches(folder):
    """`--optimize-for batches`, on 10,000 rows"""
    models = {
        "XGBoost, 300 trees of depth 6": xgboost_model,
        "XGBoost, three classes": lambda: xgboost_model(classes=3),
        "LightGBM, 300 trees of 31 leaves": lightgbm_model,
        "CatBoost, 1,000 trees of depth 6": catboost_model,
        "XGBoost, 100 features": lambda: xgboost_model(width=100),
    }
    for title, fit in models.items():
        model = fit()
        rows = table(ROWS, model.n_features_in_, seed=1)[0]
        files = [file_of(model, rows, optimize_for="batches"), file_of(model, rows)]
        for threads in (1, 2):
            runners = [runner(session(file, threads), rows) for file in files]
            ours, default, library = race([*runners, own_predict(model, rows, threads)], threads)
            yield f"{title}; {threads} of 2 threads, beside `predict`, ms", ours, library
            yield f"{title}; {threads} of 2 threads, beside our default file, ms", ours, default
        yield f"{title}; one row, beside our default file, ms", *one_row(files, rows)
        yield f"{title}; file, beside our default one, MB", *(len(file) / 1e6 for file in files)


def compiled_trees(folder):
    """`--optimize-for batches`, beside the same trees compiled to C by tl2cgen"""
    import tl2cgen
    import treelite

    rows, xgboost, lightgbm = table(ROWS, seed=1)[0], xgboost_model(), lightgbm_model()
    models = {
        "XGBoost": (xgboost, treelite.frontend.from_xgboost(xgboost.get_booster()), "float32"),
        "LightGBM": (lightgbm, treelite.frontend.from_lightgbm(lightgbm.booster_), "float64"),
    }
    for title, (model, trees, dtype) in models.items():
        library = folder / f"{title}.so"
        tl2cgen.export_lib(trees, "gcc", library, {"parallel_comp": 8}, nthread=1)
        predictor, matrix = tl2cgen.Predictor(library, nthread=1), tl2cgen.DMatrix(rows.astype(dtype))
        ours = runner(session(file_of(model, rows, optimize_for="batches"), 1), rows)
        yield f"{title}, ms", *race([ours, lambda predictor=predictor, matrix=matrix: predictor.predict(matrix)])


def forms(folder):
    """Deep trees with their top sliced whatever the model of cost says, beside the kernel; 10,000 rows"""
    rows = table(ROWS, seed=1)[0]
    models = {"XGBoost, 300 trees of depth 8": xgboost_model(depth=8)}
    for depth in (8, 10, 12, 14, 16):
        forest = RandomForestRegressor(100, max_depth=depth, max_features=3, random_state=0)
        models[f"Random forest, 100 trees of depth {depth}"] = forest.fit(*table(ROWS))
    for title, model in models.items():
        with mock.patch.object(costs, "switch_rows", return_value=2) as switch:
            files = [file_of(model, rows, optimize_for="batches"), file_of(model, rows)]
        yield f"{title}, ms", *race([runner(session(file, 1), rows) for file in files], rounds=5)
        kernel, sliced = (costs.for_a_full_block(cost) * ROWS / 1e6 for cost in switch.call_args.args)
        yield f"{title}, by the model of cost, ms", sliced, kernel


def own_contributions(model, rows):
    if hasattr(model, "get_booster"):
        import xgboost

        return lambda: model.get_booster().predict(xgboost.DMatrix(rows, nthread=1), pred_contribs=True)
    if hasattr(model, "booster_"):
        return lambda: model.booster_.predict(rows, pred_contrib=True, num_threads=1)
    import catboost

    return lambda: model.get_feature_importance(catboost.Pool(rows), type="ShapValues", thread_count=1)


def contributions(folder):
    """`--outputs contributions`, beside the library's own"""
    rows = table(1000, seed=1)[0]
    for title, fit in {"XGBoost": xgboost_model, "LightGBM": lightgbm_model, "CatBoost": catboost_model}.items():
        model = fit()
        loaded = session(file_of(model, rows, outputs=["contributions"]), 1)
        for part, name in ((rows, "1,000 rows"), (rows[:1], "one row")):
            yield f"{title}, {name}, ms", *race([runner(loaded, part), own_contributions(model, part)], rounds=3)
