"""A refusal as JSON for a program, and as a page for a person."""

import html
from pathlib import Path
from string import Template

from starlette.responses import HTMLResponse, JSONResponse, Response

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'"


def refusal(status: int, cause: str, **headers: str) -> Response:
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return JSONResponse({"status": "error", "error": cause}, status, named)


def refusal_page(status: int, cause: str, *, asks_token: bool, **headers: str) -> Response:
    """Its styles are inside it, since a further request would be refused too."""
    here = Path(__file__).parent
    text = Template((here / "refusal.html").read_text("utf-8")).substitute(
        style=(here / "pages" / "style.css").read_text("utf-8"),
        title="Sign in" if asks_token else "Refused",
        cause=html.escape(cause[0].upper() + cause[1:]),
        hidden="" if asks_token else "hidden",
    )
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return HTMLResponse(text, status, {"Content-Security-Policy": _POLICY, **named})
