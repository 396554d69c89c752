"""Modules on the stand-ins for the targets, and on other releases of onnxruntime."""

import pytest
from torch import nn

import onnxhub
from tests.runtimes import run_feeds
from tests.torch.oracle import assert_close, floats, in_eval_mode


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.window, self.cell = nn.Conv1d(5, 5, 3, padding=1), nn.LSTM(4, 4, batch_first=True)
        self.attention = nn.TransformerEncoderLayer(4, 2, 8, activation="gelu", batch_first=True)

    def forward(self, x):
        return self.attention(self.cell(self.window(x))[0])


RUNTIMES = {"rs6": "rs6", "1.16.3": "onnxruntime:1.16", "core-ops": "core-ops", "1.23.0": "onnxruntime:1.23"}


@pytest.mark.parametrize("runtime", ["rs6", *(pytest.param(name, marks=pytest.mark.slow) for name in [*RUNTIMES][1:])])
def test_a_network_on_another_runtime(runtime):
    module, fresh = Tagger(), floats(3, 5, 4)
    model = onnxhub.convert(module, floats(2, 5, 4), target=RUNTIMES[runtime]).model
    assert_close(run_feeds(runtime, model, {"x": fresh})["output"], in_eval_mode(module, fresh))
