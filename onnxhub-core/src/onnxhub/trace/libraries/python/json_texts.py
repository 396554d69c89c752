"""A JSON text of data is never written out: it keeps what is in it, for `json.loads` or for the file's outputs."""

from __future__ import annotations

import json

from onnxhub.trace.flow.conditions import ALWAYS, Condition
from onnxhub.trace.flow.state import refuse
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.interpreter.calls import call, on_constants
from onnxhub.trace.libraries.python import json_in_python
from onnxhub.trace.libraries.python.operands import reading
from onnxhub.trace.rules import Native, rule
from onnxhub.trace.values.symbolic import Symbolic
from onnxhub.trace.values.unknown import Unknown

_LAYOUT = ("indent", "separators", "ensure_ascii", "check_circular")


class JsonText(Symbolic):
    def __init__(self, content: object, kind: type = str) -> None:
        self.content = content
        self._kind = kind

    @property
    def stands_for(self) -> str:
        return "json.text"

    @property
    def real_class(self) -> type:
        return self._kind

    def truth(self) -> Condition:
        return ALWAYS

    def attribute(self, name: str) -> Native:
        if name not in ("encode", "decode", "strip"):
            refuse(f"{name} of a JSON text cannot be traced: read the text with json.loads first")
        kind = {"encode": bytes, "decode": str}.get(name, self._kind)
        return Native(lambda *_: JsonText(self.content, kind), raw=True)


@rule("json.dumps", raw=True)
def _dumps(
    obj: object, *, default: object = None, cls: object = None, sort_keys: bool = False, **options: object
) -> JsonText:
    for name in options.keys() - set(_LAYOUT):
        refuse(f"the argument {name} of json.dumps cannot be traced")
    if cls is not None:
        default = call(getattr, call(cls), "default")
    return JsonText(call(json_in_python.as_json, obj, default, sort_keys))


@rule("json.loads", raw=True)
@reading()
def _loads(s: object, **options: object) -> object:
    if not holds_symbolic(s):
        return on_constants(json.loads, (s,), options)
    if isinstance(s, Unknown):
        return s
    if options or not isinstance(s, JsonText):
        refuse("json.loads can be traced with no options, on a text of a request that is JSON in every call")
    return call(json_in_python.as_json, s.content, None, False)
