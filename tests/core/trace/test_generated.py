"""Random functions, held to plain Python. `ONNXHUB_SEEDS=10:500` picks other seeds."""

import itertools
import os

import pytest

from tests.core.trace import generator
from tests.core.trace.oracle import assert_matches_python, defined, pythons_answers

SEEDS = [*range(*map(int, os.environ.get("ONNXHUB_SEEDS", "0:6").split(":")))]
SEEDS += [seed for seed in (60, 131) if seed not in SEEDS]  # a missing text as a key, and the sign of a zero
PREDICT = "def predict(X):\n    return pd.Series([rule(r) for r in X.itertuples()])"


def case(seed):
    """The seed's first function that answers most rows, with those rows and a sample of others."""
    for attempt in itertools.count(seed, 1_000_000):
        source = generator.function(attempt)
        predict, sample = defined(source + PREDICT)["predict"], generator.rows_for(source, attempt + 1, 12)
        if len(pythons_answers(predict, sample)) > len(sample) // 2:
            return source, predict, generator.rows_for(source, attempt), sample


@pytest.mark.parametrize("seed", SEEDS)
def test_random_function_matches_python(seed):
    source, predict, rows, sample = case(seed)
    print(source)
    assert_matches_python(predict, rows, sample)
