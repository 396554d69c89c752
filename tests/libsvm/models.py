"""Small libsvm models, and libsvm's answers by a route that the plugin does not take."""

import numpy as np
from libsvm import svm, svmutil

_rng = np.random.default_rng(0)
TRAIN, FRESH = _rng.normal(size=(2, 120, 4))
AMOUNT = TRAIN[:, 0] + TRAIN[:, 1] * TRAIN[:, 2] + _rng.normal(size=120) / 2
YES = np.where(AMOUNT > 0.3, 1, -1)
GRADE = np.array([7, 2, 9, 5])[np.digitize(AMOUNT, [-0.8, 0, 0.8])]


def trained(flags, target, rows=TRAIN):
    rows = rows.tolist() if isinstance(rows, np.ndarray) else rows
    return svmutil.svm_train(target.tolist(), rows, f"-q {flags}")


def saved(model, folder):
    svmutil.svm_save_model(str(folder / "svm.model"), model)
    return folder / "svm.model"


def predictions(path, rows):
    model = svmutil.svm_load_model(str(path))
    return [svm.libsvm.svm_predict(model, svm.gen_svm_nodearray(row)[0]) for row in rows]
