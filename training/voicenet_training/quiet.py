"""Silence for libraries that chatter about their own internals. Errors still get through."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

_STANDARD_ERROR = 2


@contextmanager
def quiet() -> Iterator[None]:
    """Native code writes to the descriptor itself, so that is closed off too."""
    sys.stderr.flush()
    kept, level = os.dup(_STANDARD_ERROR), logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with (
            open(os.devnull, "w") as nowhere,  # noqa: PTH123
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
        ):
            os.dup2(nowhere.fileno(), _STANDARD_ERROR)
            yield
    finally:
        os.dup2(kept, _STANDARD_ERROR)
        os.close(kept)
        logging.disable(level)
