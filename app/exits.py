"""How the program ends when it fails, or is told to."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from engine.system.errors import explain, word_options

_ENDING = "SIGTERM", "SIGHUP"  # Windows has no SIGHUP


class _Ended(BaseException):
    """Like Ctrl+C's, so that nothing takes it for a failure. Its argument is the signal."""


def ending_signals() -> list[signal.Signals]:
    """Those that aren't ignored, as SIGHUP is under `nohup`."""
    known = (each for each in signal.Signals if each.name in _ENDING)
    return [each for each in known if signal.getsignal(each) != signal.SIG_IGN]


@contextmanager
def tidy_ending() -> Iterator[None]:
    """A signal ends the program as it would have, once the work in hand has removed its partial files."""
    before = {number: signal.signal(number, _unwind) for number in ending_signals()}
    try:
        yield
    except _Ended as ended:
        (number,) = ended.args
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _unwind(number: int, frame: object) -> None:
    if not isinstance(sys.exception(), _Ended):  # `timeout` and a closing terminal each send two
        # A finaliser or a library's import may swallow the exception, so the signal comes again.
        again = threading.Timer(1, os.kill, (os.getpid(), number))
        again.daemon = True
        again.start()
        raise _Ended(number)


@contextmanager
def plain_errors() -> Iterator[None]:
    """An expected failure ends in one line. Any other keeps its traceback."""
    try:
        yield
    except Exception as error:
        message = explain(error)
        if message is None:
            raise
        sys.exit(f"Error: {as_flags(message)}")


def as_flags(message: str) -> str:
    """With the options that the engine names as the command line spells them."""

    def flag(name: str, value: str) -> str:
        name = name.replace("_", "-")
        return {"True": f"--{name}", "False": f"--no-{name}"}.get(value, f"--{name} {value}".strip())

    return word_options(message, flag)
