"""optuna-dashboard on a study's database, for this machine only."""

from wsgiref.simple_server import WSGIServer

from pcsearch.reporting.pages.dashboard.app import Dashboard
from pcsearch.reporting.pages.serving import local_server
from pcsearch.study.storage import Study


def dashboard_server(study: Study, *, port: int) -> WSGIServer:
    return local_server(Dashboard(study), port)
