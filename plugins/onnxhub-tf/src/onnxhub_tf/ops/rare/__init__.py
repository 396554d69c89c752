"""Ops that few models hold, and that take a long numerical method to build. No other converter depends on them."""

from onnxhub_tf.ops.rare import bessel, decompositions, distributions, eigenvalues, fractional_pooling  # noqa: F401
