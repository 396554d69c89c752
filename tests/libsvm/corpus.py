"""libsvm's models for the runtime matrix."""

from tests.libsvm.models import AMOUNT, FRESH, GRADE, trained
from tests.matrix.corpus import Entry

MODELS = {"probabilities": lambda: Entry(trained("-b 1", GRADE), FRESH)}
MORE = {
    "votes": lambda: Entry(trained("-t 1", GRADE), FRESH),
    "one class": lambda: Entry(trained("-s 2 -b 1", GRADE), FRESH),
    "regression": lambda: Entry(trained("-s 3 -t 0", AMOUNT), FRESH),
}
