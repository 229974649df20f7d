"""The ASGI application: the routes and the pages, behind the guard."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route, WebSocketRoute

from voicenet_edge.errors import DataError
from voicenet_edge.kiosk import Kiosk
from voicenet_edge.server.access import Access, Guard, refusal
from voicenet_edge.server.openapi import describe
from voicenet_edge.server.routes import Api
from voicenet_edge.server.uploads import Limits

PAGES = Path(__file__).with_name("pages")
_PATHS = {"visitor.html": "/", "operator.html": "/operator", "docs.html": "/docs"}
# Python asks the Windows registry, which can call a script plain text.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
}


def create_app(kiosk: Kiosk, access: Access, limits: Limits) -> Starlette:
    api = Api(kiosk, limits)
    ancestors = " ".join(["'self'", *access.origins])
    policy = f"default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors {ancestors}"
    cors = Middleware(
        CORSMiddleware,
        allow_origins=access.origins,
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization"],
    )
    return Starlette(
        routes=[
            *(operation.route for operation in api.operations),
            WebSocketRoute("/v1/stream", api.streams.serve),
            WebSocketRoute("/v1/view", api.views.serve),
            Route("/openapi.json", lambda _: JSONResponse(describe(api.operations))),
            *(_page(file, policy) for file in PAGES.iterdir() if file.suffix in _TYPES),
        ],
        middleware=[cors, Middleware(Guard, access)],
        exception_handlers={HTTPException: _refuse, DataError: _refuse},
        lifespan=api.lifespan,
    )


def _page(file: Path, policy: str) -> Route:
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-cache"}

    async def endpoint(_: Request) -> Response:
        return FileResponse(file, headers=headers, media_type=_TYPES[file.suffix])

    return Route(_PATHS.get(file.name, f"/{file.name}"), endpoint)


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail, **(error.headers or {}))
    return refusal(503, str(error))
