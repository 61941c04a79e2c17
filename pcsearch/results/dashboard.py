"""optuna-dashboard on one study, for this machine only."""

import warnings
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import optuna
import optuna_dashboard

from pcsearch.errors import InputError
from pcsearch.search.storage import Study
from pcsearch.search.trials import searched_study

HOST = "127.0.0.1"


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


def dashboard_server(study: Study, *, port: int) -> WSGIServer:
    app: Any = optuna_dashboard.wsgi(study.storage)

    # The dashboard's own importances count baselines as if the search had drawn them.
    @app.get("/api/studies/<study_id:int>/param_importances")
    def searched_importances(study_id: int) -> dict[str, Any]:
        return {"param_importances": [importances(study)]}

    try:
        return make_server(HOST, port, app, _Server, _QuietHandler)
    except OSError as error:
        raise InputError(
            f"Cannot use port {port}: {error.strerror}. Pass another --port."
        ) from None


def importances(study: Study) -> list[dict[str, Any]]:
    distributions = study.settings.space.distributions(study.settings.effort)
    trials = study.trials()
    if sum(trial.searched and trial.complete for trial in trials) < 2:
        return []
    with warnings.catch_warnings(action="ignore"):
        found = optuna.importance.get_param_importances(searched_study(trials, distributions))
    return [
        {"name": name, "importance": value, "distribution": type(distributions[name]).__name__}
        for name, value in found.items()
    ]
