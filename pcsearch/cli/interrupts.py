"""Stopping at once on Ctrl-C or SIGTERM."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SHOW_CURSOR = "\x1b[?25h\n"


@contextmanager
def stopping_at_once(message: str) -> Iterator[None]:
    """For work that survives a kill at any moment.

    Python handles a signal only between the main thread's calls, and a backward pass can take many
    seconds. So another thread is woken, and it ends the process.
    """
    reader, writer = socket.socketpair()
    writer.setblocking(False)

    def wait() -> None:
        with reader:
            while received := reader.recv(1):
                if received[0] in _SIGNALS:
                    os.write(2, f"{_SHOW_CURSOR * os.isatty(2)}{message}\n".encode())
                    os._exit(128 + received[0])

    sys.stderr.flush()
    threading.Thread(target=wait, daemon=True).start()
    earlier = signal.set_wakeup_fd(writer.fileno())
    handlers = {number: signal.signal(number, lambda *_: None) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(earlier)
        writer.close()
