"""Every op that a public function of these modules can emit converts, or is among the manual's exceptions."""

import dis
import inspect
import re
from types import CodeType, FunctionType, ModuleType

import keras
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from tests.tensorflow import regenerate

MODULES = [tf.nn, tf.math, tf.math.special, tf.image, tf.signal, keras.ops, keras.ops.image, keras.ops.linalg]
CODECS = re.compile(r"(De|En)code.*(Jpeg|Png|Gif|Bmp|Image|Jxl|WebP).*|ExtractJpegShape")
REFUSED = {"GenerateBoundingBoxProposals", "LearnedUnigramCandidateSampler", "SobolSample"}
# No output depends on these: they check, or keep values for a gradient.
DROPPED = {"Assert", "NoOp", "OptionalFromValue", "OptionalNone"}


def plain(function):
    function = inspect.unwrap(getattr(function, "python_function", function))
    is_op = isinstance(function, FunctionType) and re.search(r"\.ops|backend|tf2xla", function.__module__ or "")
    return function if is_op and "framework" not in function.__module__ else None


def named_in(function):
    """The globals that its code names, and the members of modules."""
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        found = None
        for step in dis.get_instructions(code):
            is_member = step.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(found, ModuleType)
            if step.opname == "LOAD_GLOBAL" or is_member:
                yield (
                    found := getattr(found, step.argval, None) if is_member else function.__globals__.get(step.argval)
                )
            else:
                found = None


def emitted(roots):
    ops, seen = set(), {None}
    for root in (pending := list(roots)):
        if not callable(root) or isinstance(root, type) or (function := plain(root)) in seen:
            continue
        seen.add(function)
        if ".gen_" in function.__module__:
            ops |= {name for name in function.__code__.co_consts if isinstance(name, str) and op_def_registry.get(name)}
        else:
            pending += named_in(function)
    return ops


def test_what_the_modules_emit_converts():
    ops = emitted(getattr(module, name) for module in MODULES for name in dir(module) if not name.startswith("_"))
    assert {"Conv2D", "Dawsn", "Eig", "SparseConcat"} <= ops
    unconverted = ops.difference(regenerate.CONVERTED, regenerate.RESOLVED, regenerate.READ, DROPPED)
    assert {name for name in unconverted if not CODECS.fullmatch(name)} == REFUSED
