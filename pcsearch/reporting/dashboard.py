"""optuna-dashboard on one study, for this machine only."""

from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import optuna_dashboard

from pcsearch.errors import InputError
from pcsearch.reporting.importances import importances
from pcsearch.study.storage import Study

HOST = "127.0.0.1"


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


def dashboard_server(study: Study, *, port: int) -> WSGIServer:
    database = study.database
    app: Any = optuna_dashboard.wsgi(database.optuna)

    # The dashboard's own importances count baselines as if the search had drawn them.
    @app.get("/api/studies/<study_id:int>/param_importances")
    def searched_importances(study_id: int) -> dict[str, Any]:
        name = database.optuna.get_study_name_from_id(study_id)
        if name not in database.names():
            return {"param_importances": []}
        # A reader of its own, since requests come on several threads.
        shown = Study(database, name, study.folder)
        kinds = shown.settings.distributions()
        rows = [
            {"name": name, "importance": share, "distribution": type(kinds[name]).__name__}
            for name, share in importances(shown, shown.trials()).items()
        ]
        return {"param_importances": [rows]}

    try:
        return make_server(HOST, port, app, _Server, _QuietHandler)
    except OSError as error:
        raise InputError(
            f"Cannot use port {port}: {error.strerror}. Pass another --port."
        ) from None
