"""The ASGI application: the routes and the pages, behind the guard."""

from importlib.util import find_spec
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route, WebSocketRoute

from voicenet_edge.kiosk import Kiosk
from voicenet_edge.server.access import Access
from voicenet_edge.server.guard import Guard
from voicenet_edge.server.openapi import describe
from voicenet_edge.server.refusals import refusal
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
    api = Api(kiosk, limits, has_token=bool(access.tokens))
    ancestors = " ".join(["'self'", *access.origins])
    policy = (  # Plotly writes its styles into the page
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; "
        f"frame-ancestors {ancestors}"
    )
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
            _page(_chart_library(), policy),
        ],
        middleware=[cors, Middleware(Guard, access)],
        exception_handlers={HTTPException: _refuse},
        lifespan=api.lifespan,
    )


def _chart_library() -> Path:
    """The script that Plotly's package carries. Its Python is never imported."""
    if not ((spec := find_spec("plotly")) and spec.origin):
        raise ModuleNotFoundError("No module named 'plotly'", name="plotly")
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


def _page(file: Path, policy: str) -> Route:
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-cache"}

    async def endpoint(_: Request) -> Response:
        return FileResponse(file, headers=headers, media_type=_TYPES[file.suffix])

    return Route(_PATHS.get(file.name, f"/{file.name}"), endpoint)


async def _refuse(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return refusal(error.status_code, error.detail, **(error.headers or {}))
