"""Writes small random MOJOs, since only H2O's paid tier exports them. The tests hold each to H2O's own scorer."""

import struct
import zipfile

import numpy as np
import pandas as pd

LEVELS = {"city": ["Oslo", "Rome", 'a "b", c\\d', "Åre", "city.Lima"], "shop": [str(code) for code in range(70)]}
NUMBERS = ["age", "spend"]
FEATURES = [*LEVELS, *NUMBERS]
CLASSES = {"Regression": [], "Binomial": ["no", "yes"], "Multinomial": ["low", "mid, or so", "top"]}
CLASSES["Ordinal"] = CLASSES["Multinomial"]
_NAMES = {
    "gbm": "Gradient Boosting Machine",
    "drf": "Distributed Random Forest",
    "glm": "Generalized Linear Modeling",
    "kmeans": "K-means",
    "xgboost": "XGBoost",
    "isolationforest": "Isolation Forest",
    "extendedisolationforest": "Extended Isolation Forest",
    "stackedensemble": "Stacked Ensemble",
    "deeplearning": "Deep Learning",
}
_APART, _SMALL_BITSET, _LARGE_BITSET = 1, 8, 12


def rows(gaps=True, seed=1, count=150):
    """With `gaps`, some values are missing and some levels unseen."""
    rng = np.random.default_rng(seed)
    table = {name: rng.choice(levels + ["Lima", "new"] * gaps, count) for name, levels in LEVELS.items()}
    table = pd.DataFrame(table | {name: rng.normal(size=count).round(1) for name in NUMBERS})
    return table.mask(rng.random(table.shape) < 0.1 * gaps).assign(start=rng.random(count))


def _text(value):
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "null"}[value]
    return str(np.asarray(value).tolist()) if isinstance(value, list | np.ndarray) else str(value)


def described(algo, category, features=FEATURES, **info):
    """The files that every MOJO has."""
    classes, is_supervised = CLASSES.get(category, []), category in CLASSES
    columns = [*features, *filter(None, [info.get("offset_column")]), *["target"] * is_supervised]
    domains = {
        place: levels for place, name in enumerate(columns) if (levels := (LEVELS | {"target": classes}).get(name))
    }
    common = {"h2o_version": "3.46.0.7", "mojo_version": "1.00", "algo": algo, "algorithm": _NAMES[algo]}
    common |= {"category": category, "uuid": 1, "supervised": is_supervised, "n_features": len(features)}
    common |= {"n_classes": len(classes) or 1, "n_columns": len(columns), "balance_classes": False}
    common |= {"default_threshold": 0.4, "escape_domain_values": True}
    lines = ["[info]", *(f"{key} = {_text(value)}" for key, value in (common | info).items()), "[columns]", *columns]
    lines += ["[domains]", *(f"{place}: {len(levels)} d{place}.txt" for place, levels in domains.items())]
    files = {f"domains/d{place}.txt": "\n".join(levels).replace("\\", "\\\\") for place, levels in domains.items()}
    return files | {"model.ini": "\n".join(lines)}


def _subtree(rng, depth, version, leaf):
    """A leaf is four bytes, and a split is more."""
    if not depth or (depth < 4 and rng.random() < 0.2):
        return struct.pack("<f", leaf(rng))
    column, missing_rule = rng.integers(len(FEATURES)), rng.integers(1, 6)
    flags = rng.choice([0, _SMALL_BITSET, _LARGE_BITSET]) if column < len(LEVELS) else 0
    if missing_rule == _APART:
        test = b""
    elif flags == _LARGE_BITSET:
        first, count = rng.integers(9), rng.integers(1, 60)
        size = (count + 7) // 8
        test = (struct.pack("<HI", first, count) if version >= 1.2 else struct.pack("<HH", first, size)) + rng.bytes(
            size
        )
    else:
        test = rng.bytes(4) if flags else struct.pack("<f", round(rng.normal(), 1) + (column < len(LEVELS)))
    left, right = (_subtree(rng, depth - 1, version, leaf) for _ in range(2))
    size = b"" if len(left) == 4 else len(left).to_bytes(rng.integers(2, 5) if len(left) > 99 else 1, "little")
    flags |= (len(size) - 1 if size else 0x30) | (0xC0 if len(right) == 4 else 0)
    return struct.pack("<BHB", flags, column, missing_rule) + test + size + left + right


def forest(algo, category, per_round=1, version=1.4, leaf=lambda rng: rng.random(), seed=0, **info):
    rng = np.random.default_rng(seed)
    info = {"n_trees": 5, "n_trees_per_class": per_round, "_genmodel_encoding": "AUTO"} | info
    files = described(algo, category, mojo_version=f"{version:.2f}", **info)
    for turn in range(5):
        for target in range(per_round):
            only_leaf = b"\0\xff\xff" + struct.pack("<f", leaf(rng))
            files[f"trees/t{target:02}_{turn:03}.bin"] = _subtree(rng, 5, version, leaf) if turn else only_leaf
            files[f"trees/t{target:02}_{turn:03}_aux.bin"] = b""
    return files


def gbm(category, distribution, **info):
    per_round = 3 if category == "Multinomial" else 1
    return forest(
        "gbm", category, per_round, leaf=lambda rng: rng.normal(), distribution=distribution, init_f=0.3, **info
    )


def drf(category, doubled=False, **info):
    per_round = 3 if category == "Multinomial" else 1 + doubled
    return forest("drf", category, per_round, binomial_double_trees=doubled, **info)


def isolation_forest(**info):
    lengths = {"min_path_length": 9, "max_path_length": 30}
    return forest("isolationforest", "AnomalyDetection", leaf=lambda rng: rng.integers(1, 8), **lengths, **info)


def extended_isolation_forest():
    rng = np.random.default_rng(0)
    files = described("extendedisolationforest", "AnomalyDetection", FEATURES, ntrees=3, sample_size=64)
    for place in range(3):
        splits = [
            struct.pack("<ic8d", node, b"N", *rng.normal(size=8) * [1, 0.02, 1, 1, 1, 1, 1, 1]) for node in range(7)
        ]
        leaves = [struct.pack("<ici", node, b"L", node - 7) for node in range(7, 15)]
        files[f"trees/t{place:02}.bin"] = b"".join([struct.pack("<i", 4), *splits, *leaves])
    return files


def glm(category, family, link="identity", features=FEATURES, all_levels=False, **info):
    rng = np.random.default_rng(0)
    widths = [len(LEVELS[name]) - (not all_levels) for name in features if name in LEVELS]
    numbers = len(features) - len(widths)
    outputs = 3 if family in ("multinomial", "ordinal") else 1
    beta = rng.normal(size=(outputs, sum(widths) + numbers + 1))
    if family == "ordinal":
        beta[:, :-1], beta[:, -1] = beta[0, :-1], [-1, 1, 0]
    info = {"mean_imputation": True, "cat_modes": [2] * len(widths), "num_means": rng.normal(size=numbers)} | info
    info |= {"cats": len(widths), "nums": numbers, "cat_offsets": np.cumsum([0, *widths]), "beta": beta.ravel()}
    return described("glm", category, features, family=family, link=link, use_all_factor_levels=all_levels, **info)


def k_means(standardize):
    centres = {"center_0": [0.0, 3.0, -1.0, 0.2], "center_1": [1.0, 9.0, 0.8, 0.7], "center_2": [3.0, 3.0, 0.1, -0.9]}
    scales = {"standardize_means": [0.0, 0.0, 0.3, -0.1], "standardize_mults": [1.0, 7.0, 0.7, 1.3]}
    scales["standardize_modes"] = [1, 3, -1, -1]
    return described("kmeans", "Clustering", standardize=standardize, center_num=3, **centres, **scales)


def stack(category, **info):
    """Its second base model has no weight, so the file lacks it."""
    family = {"Regression": "gaussian", "Binomial": "binomial", "Multinomial": "multinomial"}[category]
    link = "logit" if category == "Binomial" else "identity"
    level_one = [f"m{place}" for place in range(12 if category == "Multinomial" else 4)]
    models = {
        "meta": glm(category, family, link, level_one, default_threshold=0.86),
        "boosted": gbm(category, family.replace("binomial", "bernoulli")),
        "bagged": drf(category),
        "linear": glm(category, family, link, ["shop", "spend", "age"]),
    }
    info |= {"base_models_num": 4, "base_model0": "boosted", "base_model2": "bagged", "base_model3": "linear"}
    for place, key in enumerate(models):
        info |= {f"submodel_key_{place}": key, f"submodel_dir_{place}": f"models/{key}/"}
    files = described("stackedensemble", category, mojo_version="1.01", submodel_count=4, metalearner="meta", **info)
    return files | {f"models/{key}/{name}": file for key, model in models.items() for name, file in model.items()}


def _booster(objective, width, outputs):
    """In XGBoost's old binary format, which H2O still writes. Each tree is full, with seven splits."""
    rng, count = np.random.default_rng(0), 6 * outputs
    names = [struct.pack("<Q", len(name)) + name.encode() for name in (objective, "gbtree")]
    parts = [b"binf", struct.pack("<fIiiiIII104x", 0.5, width, outputs * (outputs > 1), 0, 0, 1, 6, 1), *names]
    parts.append(struct.pack("<ii152x", count, 1))
    for _ in range(count):
        parts.append(struct.pack("<iii8xi124x", 1, 15, 0, 0))
        for node in range(15):
            feature = rng.choice([rng.integers(6), rng.integers(6, width - 2), width - 2, width - 1])
            children = (2 * node + 1, 2 * node + 2) if node < 7 else (-1, -1)
            value = 0.5 if node < 7 and feature < width - 2 else round(rng.normal(), 1)
            parts.append(struct.pack("<iiiIf", (node - 1) // 2, *children, feature + rng.choice([0, 2**31]), value))
        parts.append(bytes(16 * 15))
    return b"".join(parts) + struct.pack(f"<{count}i", *np.arange(count) % outputs)


def xgboost(category, objective, sparse=False, **info):
    offsets = np.cumsum([0, *(len(levels) + 1 for levels in LEVELS.values())])
    info |= {"cats": 2, "nums": 2, "cat_offsets": offsets, "use_all_factor_levels": True, "booster": "gbtree"}
    files = described("xgboost", category, mojo_version="1.10", sparse=sparse, **info)
    return files | {"boosterBytes": _booster(objective, offsets[-1] + 2, 3 if category == "Multinomial" else 1)}


def zipped(files, path):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path
