"""A FastAPI endpoint as a function of its parameters, which are validated as FastAPI validates them."""

import inspect
import io
import json
import typing
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import fastapi
import pydantic
from fastapi import params
from fastapi.encoders import jsonable_encoder
from fastapi.routing import APIRoute

from onnxhub import UnsupportedError
from onnxhub_web import views
from onnxhub_web.plugin import registry
from onnxhub_web.replies import Reply, content_of, decoded, upload_name

_SUPPLIED = (fastapi.Request, fastapi.Response, fastapi.BackgroundTasks)
_FILTERS = ("include", "exclude", "exclude_unset", "exclude_none", "by_alias")


@dataclass(frozen=True)
class _Callable:
    """An endpoint or a dependency, and where each of its arguments comes from."""

    function: Any
    is_async: bool
    fields: dict[str, inspect.Parameter]
    supplied: dict[str, type]
    dependencies: dict[str, "_Callable"]

    @property
    def parts(self) -> list["_Callable"]:
        return [self, *(part for one in self.dependencies.values() for part in one.parts)]


def handler_for(endpoint: Callable[..., Any], names: Collection[str]) -> Any:
    routes = [route for route in views.instances(APIRoute) if getattr(route, "endpoint", None) is endpoint]
    is_marked = any(
        _marker(x) is not None or x.annotation in (*_SUPPLIED, fastapi.UploadFile)
        for x in views.parameters_of(endpoint)
    )
    if not (routes or is_marked or views.refers_to(endpoint, "fastapi", "starlette")):
        return None
    plan = _plan(endpoint)
    fields = {name: parameter for part in plan.parts for name, parameter in part.fields.items()}
    stated = {name: _field(parameter) for name, parameter in fields.items()}
    checked: Any = pydantic.create_model("request", __config__={"populate_by_name": True}, **stated)
    model, filters = _response_model(routes[0]) if routes else (None, {})

    async def serve(**call: Any) -> Any:
        supplied = {
            fastapi.Request: _Request(call.pop("json", None) if "json" not in fields else None),
            fastapi.Response: Reply(None),
            fastapi.BackgroundTasks: _Tasks(),
        }
        result = await _run(plan, checked(**call), supplied)
        return _content(result, supplied[fastapi.Response].status_code, model, filters)  # type: ignore[attr-defined]

    parameters = [_as_plain(fields[name], field) for name, field in checked.model_fields.items()]
    if any(fastapi.Request in part.supplied.values() for part in plan.parts) and "json" not in fields:
        parameters.append(views.optional("json"))
    return views.standing_for(endpoint, serve, parameters)


def _marker(parameter: inspect.Parameter) -> Any:
    stated = [parameter.default, *getattr(parameter.annotation, "__metadata__", ())]
    return next((x for x in stated if isinstance(x, params.Depends | params.Param | params.Body)), None)


def _plan(function: Any) -> _Callable:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise UnsupportedError(f"the dependency {function.__name__} yields, which cannot be traced: have it return")
    plan = _Callable(function, inspect.iscoroutinefunction(function), {}, {}, {})
    for parameter in views.parameters_of(function):
        marker = _marker(parameter)
        if isinstance(marker, params.Depends):
            is_annotated = typing.get_origin(parameter.annotation) is typing.Annotated
            kind = typing.get_args(parameter.annotation)[0] if is_annotated else parameter.annotation
            plan.dependencies[parameter.name] = _plan(marker.dependency or kind)
        elif parameter.annotation in _SUPPLIED:
            plan.supplied[parameter.name] = parameter.annotation
        else:
            plan.fields[parameter.name] = parameter
    return plan


def _is_upload(parameter: inspect.Parameter) -> bool:
    return parameter.annotation is fastapi.UploadFile or isinstance(_marker(parameter), params.File)


def upload(content: Any, as_bytes: bool) -> Any:
    return content if as_bytes else fastapi.UploadFile(io.BytesIO(content), filename=upload_name(content))


@registry.rule("onnxhub_web.fastapi_endpoints.upload")
def _traced_upload(content: Any, as_bytes: bool) -> Any:
    return io.BytesIO(content).read() if as_bytes else io.BytesIO(content)


def _field(parameter: inspect.Parameter) -> tuple[Any, Any]:
    if _is_upload(parameter):
        return Any, ...
    annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
    return annotation, ... if parameter.default is parameter.empty else parameter.default


def _as_plain(parameter: inspect.Parameter, field: Any) -> inspect.Parameter:
    return parameter.replace(default=parameter.empty if field.is_required() else field.default)


def _response_model(route: Any) -> tuple[Any, dict[str, Any]]:
    """A model of one field, `content`, and what the route leaves out of that."""
    if route.response_model is None:
        return None, {}
    if route.response_model_exclude_defaults:
        raise UnsupportedError("response_model_exclude_defaults cannot be traced: use response_model_exclude_unset")
    filters = {name: getattr(route, f"response_model_{name}") for name in _FILTERS}
    return pydantic.create_model("response", content=(route.response_model, ...)), filters


async def _run(plan: _Callable, given: Any, supplied: dict[Any, Any]) -> Any:
    arguments = {name: getattr(given, name) for name in plan.fields}
    for name, parameter in plan.fields.items():
        if _is_upload(parameter):
            arguments[name] = upload(
                arguments[name], bytes in (parameter.annotation, *typing.get_args(parameter.annotation))
            )
    arguments |= {name: supplied[kind] for name, kind in plan.supplied.items()}
    for name, dependency in plan.dependencies.items():
        arguments[name] = await _run(dependency, given, supplied)
    result = plan.function(**arguments)
    return await result if plan.is_async else result


def _content(result: Any, status: int, model: Any, filters: dict[str, Any]) -> Any:
    if isinstance(result, fastapi.Response):
        return content_of(decoded(bytes(result.body), result.media_type), result.status_code)
    if isinstance(result, Reply):
        return content_of(result.body, result.status_code)
    content_of(result, status)
    if model is not None:
        result = model(content=result.model_dump(by_alias=True) if _is_other_model(result, model) else result).content
    if model is not None and isinstance(result, pydantic.BaseModel):
        return result.model_dump(mode="json", **filters)
    return jsonable_encoder(result)


def _is_other_model(result: Any, model: Any) -> bool:
    return isinstance(result, pydantic.BaseModel) and type(result) is not model.model_fields["content"].annotation


@registry.rule("fastapi.encoders.jsonable_encoder")
def _encoded(obj: Any) -> Any:
    return json.loads(json.dumps(obj, default=_as_json))


def _as_json(value: Any) -> Any:
    if isinstance(value, pydantic.BaseModel):
        return value.model_dump(mode="json", by_alias=True)
    return value.isoformat() if hasattr(value, "isoformat") else vars(value)


@registry.rule("starlette.responses.JSONResponse")
def _json_response(content: Any, status_code: int = 200, headers: Any = None) -> Reply:
    return Reply(json.loads(json.dumps(content)), status_code)


@registry.rule("starlette.responses.Response", "starlette.responses.PlainTextResponse")
def _response(content: Any = None, status_code: int = 200, headers: Any = None, media_type: Any = None) -> Reply:
    return Reply(content, status_code)


class _Request:
    def __init__(self, body: Any) -> None:
        self._body = body

    async def json(self) -> Any:
        return self._body

    async def body(self) -> bytes:
        return json.dumps(self._body).encode()


class _Tasks:
    def add_task(self, *_: Any, **__: Any) -> None:
        """What runs after the answer has been sent is no part of it."""
