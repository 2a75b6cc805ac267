"""The process around a command line: settings that must precede the imports, signals, and exit."""

import gc
import os
import signal
import sys
from contextlib import suppress
from types import FrameType


def _stop(number: int, frame: FrameType | None) -> None:
    """Unwind, so that temporary files are removed, and exit as the shell expects."""
    raise SystemExit(128 + number)


def _ready_streams() -> None:
    """No closed stream may lend its number to a file, and no character may stop a message."""
    for number, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:
            os.dup2(os.open(os.devnull, os.O_RDONLY), number)
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    if sys.stdout is None:  # writing to it fails, as it should
        sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]


def main() -> None:
    _ready_streams()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    gc.set_threshold(200_000)  # imports make many objects and little garbage
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # idle BLAS threads would spin
    from lrcli.cli.app import run

    status = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    if "distributed" in sys.modules:  # it has connections to close
        sys.exit(status)
    os._exit(status)  # unloading NumPy and Arrow would add a tenth to a small fit


if __name__ == "__main__":
    main()
