"""`voicenet listen`."""

import logging
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import numpy as np

from voicenet_edge.cli.model import load
from voicenet_edge.cli.terminal import notice
from voicenet_edge.errors import AudioError, UsageError
from voicenet_edge.live.listener import Listener
from voicenet_edge.live.stream import Stream
from voicenet_edge.net import VoiceNet
from voicenet_edge.report.rows import Printer
from voicenet_edge.results import Event

_READ_BYTES = 1 << 16


def run(args: Namespace) -> int:
    if args.stdin and (args.rate is None or args.device):
        raise UsageError("--stdin needs --rate, such as --rate 16000, and takes no --device")
    if not args.stdin and (args.rate or args.channels):
        raise UsageError(
            "--rate and --channels describe --stdin; a microphone is opened at its own"
        )
    net = load(args)
    if args.stdin:
        channels = 1 if args.channels is None else args.channels
        try:
            stream = net.stream(args.rate, channels=channels)
        except AudioError as error:
            raise UsageError(str(error)) from None
        with stream:
            _show(_piped_events(stream, channels, args.seconds), net, args.format, None)
        return 0
    logging.basicConfig(format="voicenet: %(message)s")
    with net.listen(args.device, seconds=args.seconds) as listener:
        _on_interrupt(listener.stop)
        device = listener.device
        notice(f"listening to {device.name} at {device.sample_rate} Hz; no audio is kept")
        _show(listener, net, args.format, listener)
    if listener.dropped:
        notice(f"{listener.dropped} events were dropped because the output was not read in time")
    return 0


def _show(events: Iterable[Event], net: VoiceNet, form: str, listener: Listener | None) -> None:
    printer = Printer(form, net.bundle, events=True).start()
    if form == "table" and sys.stdout.isatty():
        from voicenet_edge.cli.live import show_live

        show_live(events, listener)
        return
    for event in events:
        if form != "table" or event.event == "final":
            printer.write(event)


def _on_interrupt(action: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: action())


def _piped_events(stream: Stream, channels: int, seconds: float | None) -> Iterator[Event]:
    reading = stopped = False

    def stop() -> None:
        nonlocal stopped
        stopped = True
        if reading:  # elsewhere, an exception could leave a block half done
            raise InterruptedError

    _on_interrupt(stop)
    frame_bytes = 2 * channels
    left = round(seconds * stream.sample_rate) * frame_bytes if seconds else sys.maxsize
    data = b""
    with suppress(InterruptedError):
        while left:
            reading = True
            fresh = b"" if stopped else sys.stdin.buffer.read1(min(_READ_BYTES, left))  # type: ignore[union-attr]
            reading = False
            if not fresh:
                break
            left, data = left - len(fresh), data + fresh
            whole = len(data) // frame_bytes * channels
            events = stream.feed(np.frombuffer(data, "<i2", whole).reshape(-1, channels))
            data, fresh = data[2 * whole :], b""
            yield from events
    reading = False
    yield from stream.flush()
