"""Real pcsearch processes, forked from one that has imported torch so that each starts at once."""

import itertools
import multiprocessing
import os
import pkgutil
import resource
import signal
import time
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["pcsearch.cli", "pcsearch.search.workers.pool", "torch._dynamo", __name__]
)
_NUMBERS = itertools.count()


class Command:
    """`fault` is (function, call, signal): the process gets that signal as that call begins."""

    def __init__(self, *arguments, fault=None, settings=None, file_limit=None):
        self._log = Path(f"log{next(_NUMBERS)}.txt").resolve()
        words, place = [str(word) for word in arguments], (Path.cwd(), dict(os.environ))
        self.process = _FORKS.Process(
            target=_main, args=(words, place, self._log, fault, settings, file_limit), daemon=True
        )
        self.process.start()

    def wait(self):
        """The exit code and all that it printed."""
        self.process.join(120)
        self.process.kill()
        return self.process.exitcode, self._log.read_text()

    def send(self, number):
        os.kill(self.process.pid, number)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def _main(words, place, log, fault, settings, file_limit):
    import torch

    from pcsearch.cli import main

    os.chdir(place[0])
    os.environ.update(place[1])
    torch.set_num_threads(1)
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    for name, value in (settings or {}).items():
        setattr(*_locate(name), value)
    if fault:
        _plant(*fault)
    if file_limit:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    main(words)


def _locate(name):
    owner, attribute = name.rsplit(".", 1)
    return pkgutil.resolve_name(owner), attribute


def _plant(name, call, number):
    original, calls = getattr(*_locate(name)), itertools.count(1)

    def faulty(*arguments, **options):
        if next(calls) == call:
            os.kill(os.getpid(), number)
            if number != signal.SIGSTOP:
                time.sleep(60)  # as in a long call that Python cannot interrupt
        return original(*arguments, **options)

    setattr(*_locate(name), faulty)
