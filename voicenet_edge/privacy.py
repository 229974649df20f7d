"""What keeps other software in the process from sending or storing anything."""

import os
import sys
import warnings

_TELEMETRY_VARIABLE = "ORT_DISABLE_TELEMETRY"
_PR_SET_DUMPABLE = 4
_LOCK_ALL_WHEN_TOUCHED = 1 | 2 | 4  # MCL_CURRENT, MCL_FUTURE and MCL_ONFAULT


def turn_off_telemetry() -> None:
    """onnxruntime reports usage from the moment of its import, unless a variable is set before."""
    if "onnxruntime" in sys.modules and os.environ.get(_TELEMETRY_VARIABLE) != "1":
        warnings.warn(
            f"onnxruntime was imported before voicenet_edge, so its telemetry may be on (it never "
            f"carries audio). Import voicenet_edge first, or set {_TELEMETRY_VARIABLE}=1.",
            RuntimeWarning,
            stacklevel=3,
        )
    os.environ[_TELEMETRY_VARIABLE] = "1"


def disable_core_dumps() -> None:
    """A crash must not write the audio in memory to disk."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":  # which ignores the limit where dumps are piped to a program
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)


def keep_out_of_swap() -> bool:
    """Whether the process's memory is now locked. A Pi boots without the cgroup that could do it.

    Only where there is no limit on that: under one, allocations would later start to fail.
    """
    if sys.platform != "linux":
        return False
    import ctypes
    import resource

    try:
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY,) * 2)
    except ValueError, OSError:
        return False
    return not ctypes.CDLL(None).mlockall(_LOCK_ALL_WHEN_TOUCHED)
