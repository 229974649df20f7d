"""`voicenet serve`."""

import logging
import os
import signal
import socket
from argparse import Namespace
from pathlib import Path

import uvicorn

from voicenet_edge.cli.model import load
from voicenet_edge.cli.terminal import notice
from voicenet_edge.errors import MicrophoneError, UsageError
from voicenet_edge.kiosk import Counts, Kiosk
from voicenet_edge.server.access import SCREEN_TOKEN_VARIABLE, TOKEN_VARIABLE, Access
from voicenet_edge.server.app import create_app
from voicenet_edge.server.connections import IdleClosingProtocol
from voicenet_edge.server.sockets import MAX_FRAME_BYTES
from voicenet_edge.server.uploads import Limits

_SHUTDOWN_SECONDS = 2


def run(args: Namespace) -> int:
    tokens = (
        _token(args.token_file, TOKEN_VARIABLE),
        _token(args.screen_token_file, SCREEN_TOKEN_VARIABLE),
    )
    access = Access(args.host, args.allow_host, args.allow_origin, *tokens)
    limits = Limits(args.max_upload_mb, args.max_seconds, args.max_uploads)
    logging.basicConfig(format="voicenet: %(message)s")
    net = load(args)
    pauses = args.pauses or (args.counts and args.counts.with_name(f"{args.counts.name}.pauses"))
    with (
        _bind(args.host, args.port) as port,
        Counts(
            net.bundle,
            args.counts,
            epsilon=args.epsilon,
            expiry_days=args.expiry_days,
            timezone=args.timezone,
        ) as counts,
        Kiosk(
            net, counts, counts_only=args.counts_only, visits=not args.no_visits, pauses_file=pauses
        ) as kiosk,
    ):
        try:
            if not args.no_microphone:
                kiosk.start(args.device, channel=args.channel)
        except MicrophoneError as error:
            raise MicrophoneError(f"{error} (--no-microphone serves uploads alone)") from None
        config = uvicorn.Config(
            create_app(kiosk, access, limits),
            log_config=None,
            access_log=False,
            http=IdleClosingProtocol,
            ws="websockets-sansio",
            ws_max_size=MAX_FRAME_BYTES,
            ws_per_message_deflate=False,
            lifespan="on",
            server_header=False,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        # uvicorn raises the signal again once it has stopped, which would skip the last count.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        host = f"[{args.host}]" if ":" in args.host else args.host
        notice(f"serving http://{host}:{port.getsockname()[1]}/ ; no audio is kept")
        uvicorn.Server(config).run([port])
    return 0


def _token(file: Path | None, variable: str) -> str | None:
    if not file:
        return os.environ.get(variable)
    try:
        return file.read_text(encoding="utf-8-sig").strip()
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read the token in {file}: {error}") from None


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        bound = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise UsageError(f"cannot serve on {host}, port {port}: {error}") from None
    # Connections inherit it. Without it, a body waits 40 ms for its headers to be acknowledged.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return bound
