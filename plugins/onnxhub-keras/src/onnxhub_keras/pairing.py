"""Finds the inputs whose rows a network pairs, so that they must be equally many."""

from collections.abc import Sequence

from onnxhub_keras.network import Call, Network, Ref, find, leaves

Rows = frozenset[str]
"""The inputs whose rows a tensor's first axis follows."""

_PRODUCTS = ("ops.matmul", "ops.dot", "ops.inner", "ops.outer", "ops.tensordot", "tf.linalg.matmul", "tf.tensordot")
_TRANSPOSES = ("ops.transpose", "tf.transpose")
_LOOKUPS = ("ops.take", "tf.gather")


def paired_inputs(network: Network, names: Sequence[str]) -> list[Rows]:
    """Groups of inputs, by the `names` of the network's own. Custom code is taken to pair all that it is given."""
    groups: list[Rows] = []
    _follow(network, [frozenset([name]) for name in names], groups)
    return groups


def _follow(network: Network, given: list[Rows], groups: list[Rows]) -> list[Rows]:
    results = {ref.call: [rows] for ref, rows in zip(leaves(network.inputs), given, strict=True)}

    def rows_of(tree: object) -> list[Rows]:
        found = []
        for ref in find(Ref, tree):
            outputs = results[ref.call]
            found += outputs if ref.index is None else [outputs[min(ref.index, len(outputs) - 1)]]
        return found

    for place, call in enumerate(network.calls):
        if place in results:
            continue
        operands, inner = rows_of([call.args, call.kwargs]), call.layer.network
        if inner and len(leaves(inner.inputs)) == len(operands):
            results[place] = _follow(inner, operands, groups)
        else:
            results[place] = [frozenset().union(*_paired_operands(call, operands))]
            groups += results[place]
    return rows_of(network.outputs)


def _paired_operands(call: Call, operands: list[Rows]) -> list[Rows]:
    """The operands whose rows the result's rows follow."""
    layer = call.layer
    options = layer.config | call.kwargs
    if layer.kind in _TRANSPOSES:
        order = options.get("axes") or options.get("perm")
        return operands if isinstance(order, list | tuple) and order[0] == 0 else []
    if layer.kind in _PRODUCTS and (options.get("transpose_b") or not layer.kind.endswith("matmul")):
        return operands[:1]
    if layer.kind in _LOOKUPS and not options.get("axis") and not options.get("batch_dims"):
        return operands[1:]
    if layer.kind in ("Concatenate", "ops.concatenate", "tf.concat") and options.get("axis") == 0:
        return []
    if layer.kind == "ops.einsum":
        terms = str(options.get("subscripts")).partition("->")[0].replace(" ", "").split(",")
        if len(terms) == len(operands):
            return [rows for rows, term in zip(operands, terms, strict=True) if term[:1] == terms[0][:1]]
    return operands
