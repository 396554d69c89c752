"""The OpenAPI description of the HTTP service, from a file's interface."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from onnxhub.report import Port
from onnxhub.serving.contract import Contract, Input, holds_scalars, may_be_missing
from onnxhub.serving.nesting import Template

Schema = dict[str, Any]

_TYPES = {"string": "string", "datetime": "string", "bool": "boolean", "float": "number", "": "integer"}
_STATED_TYPES: dict[str, Schema] = {
    "int": {"type": "integer"},
    "bool": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
    "datetime": {"type": "string", "format": "date-time"},
}
_ERRORS = {
    "400": "The body cannot be read",
    "413": "The body or its list of records is too long",
    "422": "A field is bad, or the model rejects a record",
    "503": "Too many records are waiting",
}


def description(contract: Contract, outputs: Sequence[Port]) -> Schema:
    record, answer = _record(contract), _answer(contract, outputs)
    bodies = {"application/json": {"schema": _one_or_many("Record")}}
    if media := [item["name"] for item in contract["inputs"] if "medium" in item]:
        files = {name: {"type": "string", "format": "binary"} for name in media}
        bodies["multipart/form-data"] = {"schema": _object(files)}
    error = _object({"error": {"type": "string"}})
    errors = {status: _reply(text, _reference("Error")) for status, text in _ERRORS.items()}
    predict = {
        "summary": "Answers a record, or a list of them",
        "requestBody": {"required": True, "content": bodies},
        "responses": {"200": _reply("An answer for each record", _one_or_many("Answer")), **errors},
    }
    health = {"responses": {"200": {"description": "The self-test has passed"}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "model", "version": "1"},
        "paths": {"/predict": {"post": predict}, "/health": {"get": health}},
        "components": {"schemas": {"Record": record, "Answer": answer, "Error": error}},
    }


def _reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _one_or_many(name: str) -> Schema:
    return {"anyOf": [_reference(name), {"type": "array", "items": _reference(name)}]}


def _reply(text: str, schema: Schema) -> Schema:
    return {"description": text, "content": {"application/json": {"schema": schema}}}


def _object(fields: Mapping[str, Schema], optional: Sequence[str] = ()) -> Schema:
    return {"type": "object", "properties": fields, "required": [name for name in fields if name not in optional]}


def _tensor(dtype: str, shape: Sequence[object], *, has_nulls: bool) -> Schema:
    """One row's part of a tensor, as nested arrays."""
    kind = next(name for start, name in _TYPES.items() if dtype.startswith(start))
    schema: Schema = {"type": [kind, "null"] if has_nulls else kind}
    if dtype == "datetime":
        schema["description"] = "A date or a time, as ISO text"
    for size in reversed(shape):
        schema = {"type": "array", "items": schema}
        if isinstance(size, int):
            schema |= {"minItems": size, "maxItems": size}
    return schema


def _field(item: Input, *, has_nulls: bool) -> Schema:
    if "medium" in item:
        return {"type": "string", "contentEncoding": "base64"}
    return _tensor(item["dtype"], [] if holds_scalars(item) else item["shape"], has_nulls=has_nulls)


def _record(contract: Contract) -> Schema:
    inputs = contract["inputs"]
    if "request" not in contract:
        return _object({name: _field(x, has_nulls=may_be_missing(x)) for x in inputs for name in x["columns"]})
    leaves = {item["name"]: _field(item, has_nulls=False) for item in inputs}
    parameters = contract["request"]["record"]
    by_parameter = _nested(contract["request"], leaves)
    first, *others = parameters.values()
    if all("constant" in other or "unread" in other for other in others) and "tensor" not in first:
        return {"anyOf": [_nested(first.get("json", first), leaves), by_parameter]}
    return by_parameter


def _answer(contract: Contract, outputs: Sequence[Port]) -> Schema:
    leaves = {x.name: _tensor(x.dtype, (x.shape or [])[1:], has_nulls=x.dtype.startswith("float")) for x in outputs}
    if "answer" not in contract:
        return _object(leaves)
    return _nested(contract["answer"].get("json", contract["answer"]), leaves)


def _nested(template: Template, leaves: Mapping[str, Schema]) -> Schema:
    """The schema for a part of a request or an answer. What the file does not read may be anything."""
    match template:
        case {"tensor": name} if name in leaves:
            schema = leaves[name]
            if schema["type"] != "array":
                schema = _STATED_TYPES.get(template.get("type", ""), schema)
            return {"anyOf": [schema, {"type": "null"}]} if template.get("gap") else schema
        case {"record": fields}:
            optional = [key for key, part in fields.items() if _may_be_left_out(part, leaves)]
            return _object({key: _nested(part, leaves) for key, part in fields.items()}, optional)
        case {"items": parts}:
            return {"type": "array", "prefixItems": [_nested(part, leaves) for part in parts]}
        case {"each": part}:
            items = {name: schema.get("items", schema) for name, schema in leaves.items()}
            return {"type": "array", "items": _nested(part, items)}
        case {"either": options}:
            return {"anyOf": [_nested(option, leaves) for option in options]}
        case {"json": part}:
            return {"type": "string", "contentMediaType": "application/json", "contentSchema": _nested(part, leaves)}
    return {}


def _may_be_left_out(template: Template, leaves: Mapping[str, Schema]) -> bool:
    if "tensor" in template:
        return template["tensor"] not in leaves or "default" in template or template.get("gap") == "absent"
    if "record" in template:
        return all(_may_be_left_out(part, leaves) for part in template["record"].values())
    return "constant" in template or "unread" in template
