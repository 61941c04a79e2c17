import json
import re
import shutil
import sqlite3
import threading
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener
from wsgiref.simple_server import make_server

import optuna_dashboard
import pytest

import pcsearch
from pcsearch import InputError
from pcsearch.reporting.pages.dashboard import dashboard_server
from pcsearch.study.renaming import require_not_renamed
from pcsearch.study.storage import Study
from pcsearch.study.trials import cheapest_for_their_f1, ranked

PLOTTED = "id => document.getElementById(id)?.data?.length && document.getElementById(id).data"
LINES = "document.getElementById('plot-parallel-coordinate').data[0].customdata.map(Number)"


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server:
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def get(url):
    return json.load(build_opener(ProxyHandler({})).open(url))


def send(method, url, **content):
    request = Request(url, json.dumps(content).encode(), method=method)
    request.add_header("Content-Type", "application/json")
    try:
        return build_opener(ProxyHandler({})).open(request).status
    except HTTPError as error:
        return error.code


def plain_server(study):
    return make_server("127.0.0.1", 0, optuna_dashboard.wsgi(study.database.optuna))


def dump(study):
    with closing(sqlite3.connect(study.database.file)) as database:
        return "\n".join(database.iterdump())


def with_a_baseline_in_the_lead(script, name):
    """The study in this SQL, in which the last baseline now has the highest value."""
    Path("studies", name).mkdir(parents=True)
    with closing(sqlite3.connect(f"studies/{name}/study.db")) as database:
        database.executescript(script)
        database.executescript("""
            UPDATE trial_values SET value = 1 WHERE objective = 0 AND trial_id =
            (SELECT max(trial_id) FROM trial_user_attributes WHERE key = 'baseline')
        """)
    return pcsearch.open_study(name)


@pytest.fixture
def new(study):
    return with_a_baseline_in_the_lead(dump(study), study.key)


@pytest.fixture
def old():
    script = (Path(__file__).parents[1] / "saved/v1/study.sql").read_text()
    return with_a_baseline_in_the_lead(script, "old")


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 1280, "height": 720}) as page:
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        yield page


def out_of_the_running(study):
    scored = [trial for trial in study.trials() if trial.scores]
    return {trial.number for trial in scored if trial.baseline or not trial.scores.skilled}


def infeasible(detail):
    return {trial["number"] for trial in detail["trials"] if sum(trial["constraints"]) > 0}


@pytest.mark.parametrize("plain", [False, True], ids=["ours", "optuna-dashboard"])
def test_baselines_leave_axes_and_importances_alive(study, plain):
    server = plain_server(study) if plain else dashboard_server(study, port=0)
    assert server.server_address[0] == "127.0.0.1"
    with serving(server) as url:
        axes = {p["name"] for p in get(f"{url}/api/studies/1")["intersection_search_space"]}
        (shares,) = get(f"{url}/api/studies/1/param_importances")["param_importances"]
    assert axes >= {"stage2", "stage3", "dropout", "clahe", "augmentation"}
    assert len({round(row["importance"], 6) for row in shares}) > 3


@pytest.mark.parametrize("which", ["new", "old"])
def test_the_best_trial_is_the_winner_though_a_baseline_leads(request, which):
    study = request.getfixturevalue(which)
    with serving(dashboard_server(study, port=0)) as url:
        detail = get(f"{url}/api/studies/1")
        # As the page asks when it refreshes.
        update = get(f"{url}/api/studies/1?after={len(study.trials()) - 1}")
    assert [trial["number"] for trial in detail["best_trials"]] == [study.best().number]
    assert infeasible(detail) == out_of_the_running(study)
    assert update["best_trials"] == detail["best_trials"]
    assert update["trials"] == detail["trials"][-1:]


def test_with_two_objectives_no_baseline_is_on_the_front(new):
    with closing(sqlite3.connect(new.database.file)) as database:
        database.executescript("""
            INSERT INTO study_directions (direction, study_id, objective) VALUES ('MINIMIZE', 1, 1);
            INSERT INTO trial_values (trial_id, objective, value, value_type)
            SELECT trial_id, 1, 0, 'FINITE' FROM trial_values
        """)
    with serving(dashboard_server(pcsearch.open_study(), port=0)) as url:
        front = [trial["number"] for trial in get(f"{url}/api/studies/1")["best_trials"]]
    assert front == [trial.number for trial in cheapest_for_their_f1(new.trials())]


def test_plain_optuna_and_its_dashboard_read_the_constraints(new):
    with serving(plain_server(new)) as url:
        assert infeasible(get(f"{url}/api/studies/1")) == out_of_the_running(new)
    assert new.to_optuna().best_trial.number == new.best().number


def test_our_dashboard_changes_nothing_but_notes(old):
    with closing(sqlite3.connect(old.database.file)) as database:
        database.executescript("UPDATE trials SET state = 'RUNNING' WHERE trial_id = 1")
    before = dump(old)
    with serving(dashboard_server(old, port=0)) as url:
        statuses = {
            send("POST", f"{url}/api/studies/1/rename", study_name="other"),
            send("DELETE", f"{url}/api/studies/1"),
            send("POST", f"{url}/api/studies", study_name="other", directions=["maximize"]),
            send("POST", f"{url}/api/trials/1/tell", state="Fail"),
            send("POST", f"{url}/api/trials/1/user-attrs", user_attrs={"baseline": "mine"}),
        }
        assert statuses == {403} and dump(old) == before
        assert [trial["number"] for trial in get(f"{url}/api/studies/1")["best_trials"]] == [1]
        assert send("PUT", f"{url}/api/studies/1/note", version=1, body="Promising") == 204
        assert get(f"{url}/api/studies/1")["note"]["body"] == "Promising"
        assert send("GET", f"{url}/api/studies/7") == 404


def test_the_plain_dashboard_can_copy_or_delete_a_study_but_not_cut_it_off(new):
    new.record("test", {"f1": 0.5})
    with serving(plain_server(new)) as url:
        send("POST", f"{url}/api/studies/1/rename", study_name="other")
        again = pcsearch.open_study()
        assert again.best().number == new.best().number and again.outcomes()["test"] == {"f1": 0.5}
        send("DELETE", f"{url}/api/studies/2")
        send("DELETE", f"{url}/api/studies/1")
    assert new.database.names() == []
    require_not_renamed(new.database, new.key)


def test_a_study_that_was_renamed_is_not_overwritten_and_can_be_renamed_back(old, cohort):
    scores = [trial.scores.fold_f1 for trial in old.trials()]
    with serving(plain_server(old)) as url:
        send("POST", f"{url}/api/studies/1/rename", study_name="other")
        with pytest.raises(InputError, match=r"to other\. Rename it back to 'old'"):
            Study.create(old.database, old.key, old.folder, old.settings, cohort, {})
        send("POST", f"{url}/api/studies/2/rename", study_name="old")
    assert [trial.scores.fold_f1 for trial in pcsearch.open_study().trials()] == scores


def test_what_a_browser_shows_with_a_baseline_in_the_lead(new, page):
    from playwright.sync_api import expect

    def plotted(name):
        return page.wait_for_function(PLOTTED, arg=name).json_value()

    winner = new.best()
    network = str(winner.candidate.network)
    complete = {trial.number for trial in new.trials() if trial.complete}
    best_baseline = ranked(trial for trial in new.trials() if trial.baseline)[0].baseline
    with serving(dashboard_server(new, port=0)) as url:
        page.goto(f"{url}/dashboard/studies/1")
        assert {x for trace in plotted("plot-history") for x in trace["x"]} >= complete
        assert "learning_rate" in plotted("graph-hyperparameter-importances")[0]["y"]
        expect(page.get_by_text("Best Trial")).to_have_text(f"Best Trial (number={winner.number})")
        title = page.get_by_text(f"winner: trial {winner.number}, {network}")
        expect(title).to_contain_text(f"best baseline: {best_baseline}")
        expect(title).to_be_in_viewport(ratio=1)

        page.goto(f"{url}/dashboard/studies/1/smartSelection")
        page.wait_for_function(
            "() => document.getElementById('plot-parallel-coordinate')?.data?.[0]?.dimensions"
            "?.length > 5"
        )
        table = page.locator("table").first
        for text in (network, "LeNet-SE (baseline)"):
            cell = table.get_by_text(text, exact=True).first.bounding_box()
            assert cell["x"] + cell["width"] < page.viewport_size["width"] / 2
        assert set(page.evaluate(LINES)) >= complete
        page.get_by_label("Include Infeasible trials").uncheck()
        feasible = complete - out_of_the_running(new)
        page.wait_for_function(f"() => {LINES}.length == {len(feasible)}")
        assert set(page.evaluate(LINES)) == feasible

        page.goto(f"{url}/dashboard")
        expect(page.get_by_text(f"1. {new.key}")).to_be_visible()
        for name in ("rename study", "delete study", "Create"):
            expect(page.get_by_role("button", name=name, include_hidden=True)).to_have_count(1)
            expect(page.get_by_role("button", name=name, include_hidden=True)).to_be_hidden()


def test_the_reports_plots_do_not_offer_to_upload_themselves(old, page):
    pcsearch.report(old, "report.html", images=False)
    page.goto(Path("report.html").resolve().as_uri())
    page.wait_for_function("() => !document.querySelector('.plot:not(.js-plotly-plot)')")
    page.get_by_text("Save as SVG").first.wait_for()
    assert page.locator(".modebar-btn").count() == 0
