"""Stopping at once when asked to, and leaving word that the stop was asked for."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn

_SHOW_CURSOR = "\x1b[?25h\n"
_LAST_WORDS_SECONDS = 1.0
_last_words: list[Callable[[], None]] = []


@contextmanager
def stopping_at_once(message: str) -> Iterator[None]:
    """Ctrl-C and SIGTERM end the process. For work that survives a kill at any moment."""
    with _stopping_on([signal.SIGINT, signal.SIGTERM, *_fatal_signals()], message):
        yield


@contextmanager
def before_stopping(action: Callable[[], None]) -> Iterator[None]:
    """Run `action` first if a signal, or `stop_now`, ends the process during the block."""
    _last_words.append(action)
    try:
        with _stopping_on(_fatal_signals(), message=None):
            yield
    finally:
        _last_words.remove(action)


def stop_now(status: int) -> NoReturn:
    """An action that hangs, as on a server that is down, is not waited for."""
    for action in list(_last_words):
        thread = threading.Thread(target=action, daemon=True)
        thread.start()
        thread.join(_LAST_WORDS_SECONDS)
    os._exit(status)


def _fatal_signals() -> list[signal.Signals]:
    """The requests to stop that nobody handles, and that would end the process without a word."""
    requests = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    return [number for number in requests if signal.getsignal(number) == signal.SIG_DFL]


@contextmanager
def _stopping_on(signals: Sequence[signal.Signals], message: str | None) -> Iterator[None]:
    """Python handles a signal only between the main thread's calls, and a backward pass can take
    many seconds. So another thread is woken, and it ends the process.
    """
    if not signals or threading.current_thread() is not threading.main_thread():
        yield
        return
    reader, writer = socket.socketpair()
    writer.setblocking(False)

    def wait() -> None:
        with reader:
            while received := reader.recv(1):
                if received[0] in signals:
                    _say(message)
                    stop_now(128 + received[0])

    sys.stderr.flush()
    threading.Thread(target=wait, daemon=True).start()
    earlier_wakeup = signal.set_wakeup_fd(writer.fileno())
    earlier_handlers = {number: signal.signal(number, lambda *_: None) for number in set(signals)}
    try:
        yield
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(earlier_wakeup)
        writer.close()


def _say(message: str | None) -> None:
    if message is None:
        return
    if os.isatty(2):
        message = _SHOW_CURSOR + message
    with suppress(OSError):  # the terminal may be gone
        os.write(2, f"{message}\n".encode())
