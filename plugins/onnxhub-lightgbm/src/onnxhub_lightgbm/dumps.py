"""The JSON of `dump_model()`, which holds all that prediction needs, written in LightGBM's text format."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

_MISSING_TYPES = ("None", "Zero", "NaN")
_MOST_CATEGORIES = 1 << 24

Node = Mapping[str, Any]


def as_text(dump: Node) -> str:
    header = {key: dump[key] for key in ("version", "num_class", "num_tree_per_iteration", "label_index")}
    header["max_feature_idx"] = dump["max_feature_idx"]
    if "objective" in dump:
        header["objective"] = dump["objective"]
    names, ranges = dump["feature_names"], dump.get("feature_infos", {})
    header["feature_names"] = _words(names)
    header["feature_infos"] = _words(_range(ranges.get(name)) for name in names)
    parts = ["tree\n" + _lines(header) + ("average_output\n" if dump.get("average_output") else "")]
    parts += [f"Tree={place}\n{_lines(_tree(tree))}\n" for place, tree in enumerate(dump["tree_info"])]
    return "\n".join([*parts, "end of trees\n", f"pandas_categorical:{json.dumps(dump.get('pandas_categorical'))}\n"])


def _words(values: Iterable[object]) -> str:
    return " ".join(map(str, values))


def _lines(fields: Mapping[str, object]) -> str:
    if any("\n" in str(value) for value in fields.values()):
        raise ValueError("a field holds a line break")
    return "".join(f"{key}={value}\n" for key, value in fields.items())


def _range(stated: Node | None) -> str:
    if not stated:
        return "none"
    return ":".join(map(str, stated["values"])) or f"[{stated['min_value']}:{stated['max_value']}]"


def _tree(tree: Node) -> dict[str, object]:
    splits, leaves = _nodes(tree["tree_structure"])
    thresholds: list[object] = []
    bounds, words = [0], []
    for split in splits:
        if split["decision_type"] == "==":
            thresholds.append(len(bounds) - 1)
            words += _bits(split["threshold"])
            bounds.append(len(words))
        else:
            thresholds.append(split["threshold"])
    fields = {
        "num_leaves": len(leaves),
        "num_cat": len(bounds) - 1,
        "split_feature": _words(split["split_feature"] for split in splits),
        "threshold": _words(thresholds),
        "decision_type": _words(map(_decision, splits)),
        "left_child": _words(_link(split["left_child"]) for split in splits),
        "right_child": _words(_link(split["right_child"]) for split in splits),
        "leaf_value": _words(leaf["leaf_value"] for leaf in leaves),
    }
    if words:
        fields |= {"cat_boundaries": _words(bounds), "cat_threshold": _words(words)}
    if "leaf_const" in leaves[0]:
        fields["is_linear"] = 1
        fields["leaf_const"] = _words(leaf["leaf_const"] for leaf in leaves)
        fields["num_features"] = _words(len(leaf["leaf_features"]) for leaf in leaves)
        fields |= {
            key: _words(item for leaf in leaves for item in leaf[key]) for key in ("leaf_features", "leaf_coeff")
        }
    return fields | {"shrinkage": tree["shrinkage"]}


def _nodes(root: Node) -> tuple[list[Node], list[Node]]:
    """The splits and the leaves, each by their numbers."""
    splits, leaves, pending = [], [], [root]
    while pending:
        node = pending.pop()
        if "split_index" in node:
            splits.append(node)
            pending += node["left_child"], node["right_child"]
        else:
            leaves.append(node)
    return sorted(splits, key=_link), sorted(leaves, key=_link, reverse=True)


def _link(node: Node) -> int:
    return int(node["split_index"]) if "split_index" in node else ~int(node.get("leaf_index", 0))


def _decision(split: Node) -> int:
    is_by_set = split["decision_type"] == "=="
    return int(is_by_set) + 2 * bool(split["default_left"]) + 4 * _MISSING_TYPES.index(split["missing_type"])


def _bits(threshold: object) -> list[int]:
    """A set such as `1||4`, in words of 32 bits."""
    codes = [int(code) for code in str(threshold).split("||")]
    if min(codes) < 0 or max(codes) >= _MOST_CATEGORIES:
        raise ValueError("a category's code is out of range")
    words = [0] * (max(codes) // 32 + 1)
    for code in codes:
        words[code // 32] |= 1 << code % 32
    return words
