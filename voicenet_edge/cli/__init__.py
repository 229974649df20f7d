"""The `voicenet` command. Each subcommand imports what it needs only when it runs."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from voicenet_edge.cli.arguments import parser
from voicenet_edge.cli.extras import extra_for
from voicenet_edge.cli.terminal import notice
from voicenet_edge.errors import BundleError, UsageError, VoiceNetError
from voicenet_edge.privacy import disable_core_dumps, keep_out_of_swap

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # imports make about as many, and no garbage


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    notice(str(message))


def main(argv: Sequence[str] | None = None) -> int:
    disable_core_dumps()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or leaving would search all of them once more
    args = parser().parse_args(argv)
    if args.command in ("listen", "serve", "doctor"):
        keep_out_of_swap()
    if args.command not in ("train", "export", "reproduce"):
        # BLAS threads would only cost start-up time and spin: our products are tiny.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for output in (sys.stdout, sys.stderr):
        if isinstance(output, io.TextIOWrapper):
            # Windows would give a file or a pipe its old code page.
            encoding = None if output.isatty() else "utf-8"
            output.reconfigure(encoding=encoding, errors="backslashreplace")
    warnings.showwarning = _show_warning
    try:
        status: int = import_module(f"{__name__}.{args.command}").run(args)
    except ModuleNotFoundError as error:
        if not (extra := extra_for(error.name, args.command)):
            raise
        notice(f'{error}; in the source folder, run: pip install ".[{extra}]"')
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (VoiceNetError, OSError) as error:
        notice(str(error))
        return 2 if isinstance(error, UsageError | BundleError) else 1
    except KeyboardInterrupt:
        return 130
    return status
