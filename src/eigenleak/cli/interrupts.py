"""Make Ctrl-C and SIGTERM stop a command, whatever code they land in."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_REPEAT_SECONDS = 0.25


def _interrupt(number: int, _: object) -> None:
    signal.setitimer(signal.ITIMER_REAL, _REPEAT_SECONDS)
    if number != signal.SIGALRM or sys.exception() is None:  # a clean-up that is under way may finish
        raise KeyboardInterrupt


@contextmanager
def insistent_interrupts() -> Iterator[None]:
    """Both raise KeyboardInterrupt. A finaliser or a library's bare `except` may swallow it, so it is repeated."""
    numbers = [signal.SIGTERM, signal.SIGALRM]
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as it is in a background job
        numbers.append(signal.SIGINT)
    before = {number: signal.signal(number, _interrupt) for number in numbers}
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in before.items():
            signal.signal(number, handler)
