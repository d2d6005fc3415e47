"""Let a call to a database end before Ctrl-C or SIGTERM takes effect.

An interrupt inside SQLAlchemy leaves a cursor in the traceback, and that keeps a SQLite file locked against the
clean-up. One inside a request lets a server create a run after the clean-up has looked for it.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_PATIENCE_SECONDS = 5.0


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal is delivered when the block ends, or after a few seconds if it hangs. Also a decorator."""
    held: list[int] = []
    release = ExitStack()

    def hold(number: int, _: object) -> None:
        if not held:
            held.append(number)
            signal.setitimer(signal.ITIMER_REAL, _PATIENCE_SECONDS)
        elif number == signal.SIGALRM:
            release.close()

    def deliver() -> None:
        if held:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.raise_signal(held[0])

    with release:
        release.callback(deliver)
        if threading.current_thread() is threading.main_thread():  # no other is interrupted
            for number in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
                if (handler := signal.getsignal(number)) not in (None, signal.SIG_IGN):
                    release.callback(signal.signal, number, handler)
                    signal.signal(number, hold)
        yield
