"""optuna-dashboard on a study's database, for this machine only."""

from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from pcsearch.errors import InputError
from pcsearch.reporting.dashboard.app import Dashboard
from pcsearch.study.storage import Study

HOST = "127.0.0.1"


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


def dashboard_server(study: Study, *, port: int) -> WSGIServer:
    try:
        return make_server(HOST, port, Dashboard(study), _Server, _QuietHandler)
    except OSError as error:
        raise InputError(
            f"Cannot use port {port}: {error.strerror}. Pass another --port."
        ) from None
