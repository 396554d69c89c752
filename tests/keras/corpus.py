"""Keras's models for the runtime matrix: small networks, and the rows of the layer tests."""

from functools import partial

from tests.keras import test_targets
from tests.keras.models import functional
from tests.keras.tables import BOTH, KERAS_3
from tests.matrix.corpus import Entry, split


def network(body, arrays):
    return Entry(functional(body, arrays), arrays, verify=False)


MODELS, MORE = split({name: partial(network, *row) for name, row in (BOTH | KERAS_3).items()}, every=12)
MODELS |= {name: partial(network, body, (x,)) for name, (body, x) in test_targets.MODELS.items()}
