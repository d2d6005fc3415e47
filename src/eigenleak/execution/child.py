"""A local worker: pickled tasks arrive on stdin, and their results leave on stdout."""

import os
import pickle
import sys
import threading
import time
import traceback
from contextlib import suppress

from eigenleak.errors import EigenleakError


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def main() -> None:
    threading.Thread(target=_end_with, args=[int(sys.argv[1])], daemon=True).start()
    tasks, results = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    pools, hardware = pickle.load(tasks)
    while True:
        task = pickle.load(tasks)
        try:
            function, arguments, trains = pickle.loads(task)
            reply: tuple[object, Exception | None] = (
                function(*arguments, *(pools, hardware, lambda _: None) * trains),
                None,
            )
        except EigenleakError as error:
            reply = None, error
        except Exception:
            reply = None, EigenleakError(f"A worker failed:\n{traceback.format_exc()}")
        pickle.dump(reply, results, pickle.HIGHEST_PROTOCOL)
        results.flush()
        del task, reply


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # the parent has gone
        main()
