"""Writes the file that the slim-install test converts without coremltools: `python -m tests.coreml.make_fixture`."""

from pathlib import Path

from torch import nn

from tests.coreml.networks import built, numbers, to_core_ml

FIXTURE = Path(__file__).with_name("fixtures") / "tiny.mlmodel"
EXAMPLE = numbers(1, 1, 4, 4)


def tiny():
    return built(lambda: nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8, 2)))


if __name__ == "__main__":
    to_core_ml(tiny(), EXAMPLE, "neuralnetwork").save(str(FIXTURE))
