"""`voicenet listen`."""

import logging
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator

from voicenet_edge.audio.pcm import check_format
from voicenet_edge.audio.wav import Format
from voicenet_edge.cli.model import load
from voicenet_edge.cli.terminal import notice
from voicenet_edge.errors import AudioError, UsageError
from voicenet_edge.live.listener import Listener
from voicenet_edge.live.piped import piped_events
from voicenet_edge.live.stream import Stream
from voicenet_edge.net import VoiceNet
from voicenet_edge.report.rows import Printer
from voicenet_edge.results import Event


def run(args: Namespace) -> int:
    if args.stdin and args.device:
        raise UsageError("--stdin takes no --device")
    if not args.stdin and (args.rate or args.channels):
        raise UsageError(
            "--rate and --channels describe --stdin; a microphone is opened at its own"
        )
    net = load(args)
    if args.stdin:
        events = _from_stdin(net, args)
        _show(events, net, args, None)
        return 0
    logging.basicConfig(format="voicenet: %(message)s")
    with net.listen(
        args.device, seconds=args.seconds, channel=args.channel, visits=args.visits
    ) as listener:
        _on_interrupt(listener.stop)
        device = listener.device
        notice(f"listening to {device.name} at {device.sample_rate} Hz; no audio is kept")
        _show(listener, net, args, listener)
    if listener.dropped:
        notice(f"{listener.dropped} events were dropped because the output was not read in time")
    return 0


def _show(
    events: Iterable[Event], net: VoiceNet, args: Namespace, listener: Listener | None
) -> None:
    form = args.format
    printer = Printer(form, net.bundle, events=True, visits=args.visits).start()
    if form == "table" and sys.stdout.isatty():
        from voicenet_edge.cli.live import show_live

        show_live(events, listener)
        return
    for event in events:
        if form != "table" or event.event != "partial":
            printer.write(event)


def _on_interrupt(action: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: action())


def _from_stdin(net: VoiceNet, args: Namespace) -> Iterator[Event]:
    def open_stream(rate: int, channels: int) -> Stream:
        return net.stream(rate, channels=channels, channel=args.channel, visits=args.visits)

    raw = None
    if args.rate is not None:
        raw = Format(args.rate, 1 if args.channels is None else args.channels)
        try:
            check_format(raw.rate, raw.channels)
        except AudioError as error:
            raise UsageError(str(error)) from None
    return piped_events(_Stdin(), open_stream, raw, args.seconds, not args.channel)


class _Stdin:
    """Gives what has arrived, and ends at Ctrl-C or SIGTERM."""

    def __init__(self) -> None:
        self._is_reading = self._is_stopped = False
        _on_interrupt(self._stop)

    def read(self, size: int) -> bytes:
        try:
            self._is_reading = True
            data = b"" if self._is_stopped else sys.stdin.buffer.read1(size)  # type: ignore[union-attr]
            self._is_reading = False
        except InterruptedError:
            return b""
        return bytes(data)

    def _stop(self) -> None:
        self._is_stopped, was_reading, self._is_reading = True, self._is_reading, False
        if was_reading:  # elsewhere, an exception could leave a block half done
            raise InterruptedError
