"""A Flask view as a function of its request's JSON, form, query and files."""

import inspect
import io
import json
import types
from collections.abc import Callable, Collection
from typing import Any

import flask
from werkzeug.exceptions import BadRequestKeyError, UnsupportedMediaType

from onnxhub import UnsupportedError
from onnxhub_web import views
from onnxhub_web.plugin import registry
from onnxhub_web.replies import Reply, content_of, decoded, upload_name

_PARTS = ("json", "form", "args", "files")

_traced = types.SimpleNamespace(request=None)
"""The request of the view that is being traced."""


def handler_for(view: Callable[..., Any], names: Collection[str]) -> Any:
    own = views.parameters_of(view)
    parts = [name for name in _PARTS if name not in [parameter.name for parameter in own]]
    routed = [app for app in views.instances(flask.Flask) if view in getattr(app, "view_functions", {}).values()]
    takes_a_request = not own and bool(names) and set(names) <= set(parts)
    if not (routed or takes_a_request or views.refers_to(view, "flask", "werkzeug")):
        return None
    app = routed[0] if routed else flask.Flask(__name__)

    def serve(**call: Any) -> Any:
        request = {name: call.pop(name) for name in parts if name in call}
        return answer(app, view, request, call)

    return views.standing_for(view, serve, [*own, *map(views.optional, parts)])


def answer(app: Any, view: Any, request: dict[str, Any], arguments: dict[str, Any]) -> Any:
    """Runs the view in a request of Flask's own. No server starts."""
    sent = {"data": _as_texts(request.get("form")), "query_string": _as_texts(request.get("args"))}
    sent["data"] |= {name: (io.BytesIO(x), upload_name(x)) for name, x in request.get("files", {}).items()}
    if "json" in request:  # Flask's own `json=` would sort the keys
        sent |= {"data": json.dumps(request["json"]), "content_type": "application/json"}
    with app.test_request_context(method=_method(request), **sent):
        return _content(app.ensure_sync(view)(**arguments))


@registry.rule("onnxhub_web.flask_views.answer")
def _traced_answer(app: Any, view: Any, request: dict[str, Any], arguments: dict[str, Any]) -> Any:
    if inspect.iscoroutinefunction(view):
        raise UnsupportedError("a Flask view that is a coroutine cannot be traced: drop its async")
    with app.test_request_context():
        _traced.request = _Request(request)
        return _content(view(**arguments))


def _method(request: dict[str, Any]) -> str:
    return "POST" if "json" in request or "form" in request or "files" in request else "GET"


def _as_texts(fields: Any) -> Any:
    return {name: str(value) for name, value in (fields or {}).items() if value is not None}


def _content(result: Any) -> Any:
    reply = _make_response(result)
    return content_of(reply.body, reply.status_code)


@registry.rule("flask.make_response")
def _make_response(result: Any = "", *rest: Any) -> Reply:
    if isinstance(result, tuple):
        return _make_response(*result)
    if isinstance(result, flask.Response):
        result = Reply(decoded(result.get_data(), result.mimetype), result.status_code)
    reply = result if isinstance(result, Reply) else Reply(result)
    if rest and isinstance(rest[0], int):
        reply.status_code = rest[0]
    return reply


@registry.rule("flask.jsonify")
def _jsonify(*arguments: Any, **fields: Any) -> Reply:
    content = fields or (arguments[0] if len(arguments) == 1 else list(arguments))
    return Reply(json.loads(json.dumps(content)))


@registry.rule("flask.Response")
def _response(
    response: Any = None, status: int = 200, headers: Any = None, mimetype: Any = None, content_type: Any = None
) -> Reply:
    return Reply(response, status)


@registry.rule("flask.abort")
def _abort(code: int, description: Any = None) -> None:
    content_of(description, code)


@registry.rule("flask.render_template", "flask.render_template_string")
def _render(*_: Any, **values: Any) -> None:
    raise UnsupportedError(
        "it fills in a template, which no file can do: convert a function that returns "
        f"{' and '.join(values) or 'its values'}, and leave the template to the caller"
    )


@registry.rule("werkzeug.local.LocalProxy.__getattr__")
def _through_proxy(proxy: Any, name: str) -> Any:
    if proxy is not flask.request:
        return getattr(proxy._get_current_object(), name)
    if _traced.request is None:
        raise UnsupportedError("it reads Flask's request outside a view: name the view, and give --calls")
    if not hasattr(_traced.request, name):
        raise UnsupportedError(f"request.{name} cannot be traced: a file takes a request's json, form, args and files")
    return getattr(_traced.request, name)


class _Fields(dict[str, Any]):
    """A form or a query, in which each name has one text."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.update(fields)

    def __missing__(self, key: str) -> Any:
        raise BadRequestKeyError(key)

    def get(self, key: str, default: Any = None, type: Any = None) -> Any:
        if key not in self:
            return default
        try:
            return self[key] if type is None else type(self[key])
        except (ValueError, TypeError):
            return default

    def getlist(self, key: str) -> list[Any]:
        return [self[key]] if key in self else []

    def to_dict(self, flat: bool = True) -> dict[str, Any]:
        return {key: value if flat else [value] for key, value in self.items()}


class _Request:
    remote_addr = None

    def __init__(self, parts: dict[str, Any]) -> None:
        self._body = parts.get("json")
        self.is_json = "json" in parts
        self.method = _method(parts)
        self.content_type = self.mimetype = "application/json" if self.is_json else "application/x-www-form-urlencoded"
        self.form = _Fields(_as_texts(parts.get("form")))
        self.args = _Fields(_as_texts(parts.get("args")))
        self.files = _Fields({name: io.BytesIO(content) for name, content in parts.get("files", {}).items()})
        self.values = _Fields({**self.form, **self.args})

    def get_json(self, force: bool = False, silent: bool = False, cache: bool = True) -> Any:
        if not self.is_json and not silent:
            raise UnsupportedMediaType("the request has no JSON")
        return self._body

    @property
    def json(self) -> Any:
        return self.get_json()

    def get_data(self, cache: bool = True, as_text: bool = False) -> Any:
        text = json.dumps(self.get_json())
        return text if as_text else text.encode()

    @property
    def data(self) -> Any:
        return self.get_data()
