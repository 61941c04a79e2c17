import json
import shutil
import threading
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener
from wsgiref.simple_server import make_server

import optuna_dashboard
import pytest

from pcsearch.reporting.dashboard import dashboard_server

PLOTTED = "id => document.getElementById(id)?.data?.length && document.getElementById(id).data"


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server:
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def get(url):
    return json.load(build_opener(ProxyHandler({})).open(url))


@pytest.mark.parametrize("plain", [False, True], ids=["ours", "optuna-dashboard"])
def test_baselines_leave_axes_and_importances_alive(study, plain):
    if plain:
        server = make_server("127.0.0.1", 0, optuna_dashboard.wsgi(study.database.optuna))
    else:
        server = dashboard_server(study, port=0)
    assert server.server_address[0] == "127.0.0.1"
    with serving(server) as url:
        axes = {p["name"] for p in get(f"{url}/api/studies/1")["intersection_search_space"]}
        (found,) = get(f"{url}/api/studies/1/param_importances")["param_importances"]
    assert axes >= {"stage2", "stage3", "dropout", "clahe", "augmentation"}
    assert len({round(row["importance"], 6) for row in found}) > 3


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_history_parallel_coordinates_and_importances_draw_in_a_browser(study):
    from playwright.sync_api import sync_playwright

    with serving(dashboard_server(study, port=0)) as url, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())

        def plotted(name):
            return page.wait_for_function(PLOTTED, arg=name).json_value()

        page.goto(f"{url}/dashboard/studies/1")
        complete = {trial.number for trial in study.trials() if trial.complete}
        assert {x for trace in plotted("plot-history") for x in trace["x"]} >= complete
        assert "learning_rate" in plotted("graph-hyperparameter-importances")[0]["y"]
        page.goto(f"{url}/dashboard/studies/1/smartSelection")
        page.wait_for_function(
            "() => document.getElementById('plot-parallel-coordinate')?.data?.[0]?.dimensions"
            "?.length > 5"
        )
        table = page.locator("table").first.inner_text()
        assert "I+D+D+M" in table and "fold_f1" in table and "parameters" in table
        assert str(study.trials()[0].candidate.network) in table
        assert len(plotted("plot-parallel-coordinate")[0]["dimensions"][0]["values"]) >= len(
            complete
        )
