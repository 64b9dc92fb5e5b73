"""SIGTERM and Ctrl-C end a command promptly, with the usual exit status and no traceback."""

import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

_SECONDS_TO_UNWIND = 4


@contextmanager
def stoppable() -> Iterator[None]:
    """Exit soon after a signal, even if native code ignores it. The warehouse survives a hard exit."""
    # The wake-up socket hears of a signal at once, whichever handler Prefect has put in place since.
    listener, wake_up = socket.socketpair()
    wake_up.setblocking(False)
    signals: list[int] = []
    threading.Thread(target=_exit_soon_after, args=(listener, signals), daemon=True).start()
    former_socket = signal.set_wakeup_fd(wake_up.fileno())
    former_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except BaseException:
        # Libraries turn an interruption into errors of their own, such as DuckDB's "Query interrupted".
        if not signals:
            raise
    finally:
        signal.signal(signal.SIGTERM, former_handler)
        signal.set_wakeup_fd(former_socket)
        wake_up.close()
    if signals:
        raise SystemExit(128 + signals[0])


def _exit_soon_after(listener: socket.socket, signals: list[int]) -> None:
    with listener:
        while received := listener.recv(1):
            number = received[0]
            if number in (signal.SIGINT, signal.SIGTERM):
                signals.append(number)
                time.sleep(_SECONDS_TO_UNWIND)
                Console(stderr=True).show_cursor()
                os._exit(128 + number)
