"""A route with what it says of itself, and the OpenAPI description that is made of them all."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.json import schema_components
from starlette.routing import Route

from voicenet_edge.results import Event
from voicenet_edge.server.messages import Error, View

_ABOUT = (
    "The perceived gender and age group of a voice. Any route answers 400 for a Host name and 403 "
    "for an origin that is not listed, and 401 without the token, if the server has one. "
    "The screen's token gets 403 from the routes that are the operator's. "
    "The WebSocket /v1/stream?rate=48000&channels=1 takes 16-bit PCM and sends each Event, and the "
    "WebSocket /v1/view sends a View."
)

Body = type | str | None  # a dataclass that goes as JSON, another media type, or nothing


@dataclass(frozen=True)
class Operation:
    """The endpoint's docstring is the summary."""

    method: str
    path: str
    endpoint: Callable[..., Any]
    gives: Mapping[int, tuple[str, Body]]
    refuses: Mapping[int, str] = field(default_factory=dict)
    takes: Body = None
    example: object = None
    query: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # each type and meaning

    @property
    def route(self) -> Route:
        return Route(self.path, self.endpoint, methods=[self.method])

    @property
    def answers(self) -> dict[int, tuple[str, Body]]:
        return {**self.gives, **{code: (why, Error) for code, why in self.refuses.items()}}


def describe(operations: Sequence[Operation]) -> dict[str, Any]:
    bodies = [body for op in operations for _, body in (("", op.takes), *op.answers.values())]
    kinds = [Event, View, *(body for body in bodies if isinstance(body, type))]
    references, schemas = schema_components(kinds, ref_template="#/components/schemas/{name}")

    def content(body: Body, **more: object) -> dict[str, Any]:
        if isinstance(body, type):
            schema = references[kinds.index(body)]
            return {"content": {"application/json": {"schema": schema, **more}}}
        return {"content": {body: {}}} if body else {}

    paths: dict[str, dict[str, Any]] = {}
    for op in operations:
        described = paths.setdefault(op.path, {})[op.method.lower()] = {
            "summary": " ".join((inspect.getdoc(op.endpoint) or "").split()),
            "parameters": [
                {"name": name, "in": "query", "schema": {"type": kind}, "description": text}
                for name, (kind, text) in op.query.items()
            ],
            "responses": {
                str(code): {"description": text, **content(body)}
                for code, (text, body) in op.answers.items()
            },
        }
        if op.takes:
            described["requestBody"] = {"required": True, **content(op.takes, example=op.example)}
    return {
        "openapi": "3.1.0",
        "info": {"title": "VoiceNet Edge", "version": "1", "description": _ABOUT},
        "security": [{}, {"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": schemas,
        },
    }
