import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from signal import SIGCONT, SIGINT, SIGKILL, SIGSTOP, SIGTERM
from unittest import mock

import optuna_dashboard
import psutil
import pytest
import sqlalchemy as sql
import torch

import pcsearch
from pcsearch import InputError
from pcsearch.study import claims
from pcsearch.study.database import Database
from tests.helpers import small
from tests.processes import Command, wait_until

EPOCH = "pcsearch.training.loop._Loop._run_epoch"
SAVE_FOLD = "pcsearch.study.storage.Study.add_folds"
# No beats, or the sleeper could be stopped in the middle of one, holding the database's lock.
IMPATIENT = {"pcsearch.study.claims.GRACE_SECONDS": 1, "pcsearch.study.claims.BEAT_SECONDS": 999}


@pytest.fixture
def search(images, space, weights):
    def words(trials=3, baselines="none"):
        data = ("--data", images, "--folds", 3, "--space", space, "--weights", weights)
        return ("run", *data, "--device", "cpu", "--trials", trials, "--baselines", baselines)

    return words


def trials(storage=None):
    try:
        return pcsearch.open_study(storage=storage).trials()
    except InputError:
        return []


def folds(storage=None):
    """A fold's time tells it from the same fold trained again."""
    return {(t.number, fold.fold, fold.seconds) for t in trials(storage) for fold in t.scores}


def assert_whole(count, baselines=(), storage=None):
    found = trials(storage)
    assert [trial.state.name for trial in found] == ["COMPLETE"] * (count + len(baselines))
    assert len({trial.candidate for trial in found if trial.searched}) == count
    assert sorted(trial.baseline for trial in found if trial.baseline) == sorted(baselines)
    assert all([fold.fold for fold in trial.scores] == [0, 1, 2] for trial in found)


def test_kills_at_any_moment_lose_nothing_and_change_nothing(search, monkeypatch):
    monkeypatch.setenv("PCSEARCH_CACHE", str(Path("cache").resolve()))
    command, saved = search(baselines="LeNet-SE"), set()
    for fault in (
        ("pathlib.Path.replace", 3, SIGKILL),  # writing the image cache
        ("sqlalchemy.MetaData.create_all", 2, SIGKILL),
        ("pcsearch.study.storage.Study._label_for_dashboard", 1, SIGKILL),
        ("optuna.storages.RDBStorage._set_trial_param_without_commit", 2, SIGKILL),
        (SAVE_FOLD, 2, SIGKILL),
        ("optuna.storages.RDBStorage._set_trial_intermediate_value_without_commit", 1, SIGKILL),
        ("optuna.storages.RDBStorage.set_trial_state_values", 1, SIGKILL),
        (SAVE_FOLD, 2, SIGTERM),
        (SAVE_FOLD, 7, SIGINT),  # in the baseline
    ):
        code, printed = Command(*command, fault=fault).wait()
        assert code == (-SIGKILL if fault[2] == SIGKILL else 128 + fault[2]), printed
        assert ("the same command goes on" in printed) == (fault[2] != SIGKILL)
        assert saved <= (saved := folds())
    assert trials()[-1].running and trials()[-1].baseline and len(saved) == 10
    assert Command(*command).wait()[0] == 0 and saved < folds()
    assert_whole(3, ["LeNet-SE"])

    broken = [trial.scores.log_loss for trial in trials()]
    assert Command(*command, "--study", "unbroken").wait()[0] == 0
    assert broken == [trial.scores.log_loss for trial in pcsearch.open_study("unbroken").trials()]


def test_a_model_that_was_killed_while_saving_never_opens_and_is_made_again(images, weights):
    small().save("small.yaml")
    train = ("train", "small.yaml", "--data", images, "--weights", weights, "-o", "model")
    Command(*train, fault=("pcsearch.data.overlap.TrainingRecord.save", 1, SIGKILL)).wait()
    with pytest.raises(InputError, match="not a finished model"):
        pcsearch.load_model("model")
    assert Command(*train).wait()[0] == 0
    assert pcsearch.load_model("model").classes == ["cancer", "normal"]


@pytest.mark.parametrize("server", [False, True], ids=["sqlite", "postgresql"])
def test_a_worker_that_oversleeps_loses_its_trial_and_does_no_harm(server, search, request):
    storage = request.getfixturevalue("postgres") if server else None
    command = (*search(), *["--storage", storage] * server)
    sleeper = Command(*command, fault=(SAVE_FOLD, 2, SIGSTOP), settings=IMPATIENT)
    wait_until(lambda: psutil.Process(sleeper.process.pid).status() == psutil.STATUS_STOPPED)
    assert Command(*command, settings=IMPATIENT).wait()[0] == 0
    saved = folds(storage)
    sleeper.send(SIGCONT)
    code, printed = sleeper.wait()
    assert code == 0 and "silent for too long" in printed and folds(storage) == saved
    assert_whole(3, storage=storage)


def test_a_worker_that_beats_keeps_its_trial_through_a_long_fold(search, cli, monkeypatch):
    monkeypatch.setattr(claims, "GRACE_SECONDS", 2)
    monkeypatch.setattr(claims, "BEAT_SECONDS", 0.1)
    cli(*search(trials=0))
    study = pcsearch.open_study()
    first, other = (claims.Claims(study.database, study.key) for _ in range(2))
    with first.alive():
        study.start_trial(first, "slot", small(), {})
        time.sleep(3.5)
        assert other.take_over({"slot": 0}) is None
    assert other.take_over({"slot": 0}) == claims.Takeover("slot", False, 0)


def test_a_trial_that_the_system_killed_for_memory_fails_alone(search, monkeypatch, cli):
    Command(*search(trials=1), fault=(EPOCH, 1, SIGKILL)).wait()
    monkeypatch.setattr("pcsearch.study.claims._memory_kills", lambda: 10**9)
    assert cli(*search(trials=1))[0] == 0
    starved, scored = trials()
    assert "out of memory" in starved.failure and scored.complete


@pytest.mark.parametrize("number", [SIGINT, SIGTERM])
def test_a_stop_that_was_asked_for_is_never_taken_for_lack_of_memory(
    number, search, monkeypatch, cli
):
    # In the middle of a write, when the database cannot be told of the stop.
    writing = "optuna.storages.RDBStorage._set_trial_intermediate_value_without_commit"
    assert Command(*search(trials=1), fault=(writing, 1, number)).wait()[0] == 128 + number
    monkeypatch.setattr("pcsearch.study.claims._memory_kills", lambda: 10**9)
    assert cli(*search(trials=1))[0] == 0
    assert_whole(1)


def test_sigterm_to_a_script_leaves_word_before_the_process_ends():
    script = """
import os, pathlib, signal, time
from pcsearch.interrupts import before_stopping
with before_stopping(pathlib.Path("word").touch):
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(60)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 128 + SIGTERM
    assert Path("word").exists()


def test_a_candidate_that_keeps_killing_its_process_fails_alone(search, cli):
    # The first worker saves a fold before it dies, and each of the others dies on the next.
    for call in (2, 1, 1):
        assert Command(*search(trials=1), fault=(SAVE_FOLD, call, SIGKILL)).wait()[0] == -SIGKILL
        assert [trial.running for trial in trials()] == [True]
    assert cli(*search(trials=1))[0] == 0
    killer, scored = trials()
    assert "3 times in a row" in killer.failure and scored.complete


def test_kills_between_which_a_trial_gets_on_do_not_fail_it(search, cli):
    for call in (1, 2, 2):
        Command(*search(trials=1), fault=(SAVE_FOLD, call, SIGKILL)).wait()
    assert cli(*search(trials=1))[0] == 0
    assert_whole(1)


@pytest.mark.parametrize(
    ("code", "advice"), [("53100", "disk is full"), ("58030", "Mend that on the server")]
)
def test_a_lasting_fault_of_the_server_is_reported_at_once(code, advice, search, postgres, cli):
    assert cli(*search(trials=0), "--storage", postgres)[0] == 0
    database = Database(postgres)
    database.execute(
        sql.text(
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            f"RAISE 'could not write' USING ERRCODE = '{code}'; END $$; "
            "CREATE TRIGGER refuse BEFORE INSERT ON pcsearch_folds EXECUTE FUNCTION refuse()"
        )
    )
    began = time.monotonic()
    status, _, err = cli(*search(trials=1), "--storage", postgres)
    assert status == 1 and advice in err and time.monotonic() - began < 60
    database.execute(sql.text("DROP TRIGGER refuse ON pcsearch_folds"))
    assert cli(*search(trials=1), "--storage", postgres)[0] == 0
    assert_whole(1, storage=postgres)


@pytest.mark.parametrize("damage", ["", "DROP TABLE pcsearch_studies", "DELETE FROM studies"])
def test_an_emptied_database_starts_no_new_search(damage, search, cli):
    cli(*search(trials=0))
    file = Path("studies/tissue/study.db")
    if damage:
        with closing(sqlite3.connect(file)) as database, database:
            database.execute(damage)
    else:
        file.write_bytes(b"")
    before = file.read_bytes()
    for command in (search(), ["show"]):
        code, _, err = cli(*command)
        assert code == 1 and "Restore it from a copy" in err and file.read_bytes() == before
    file.unlink()
    assert cli(*search(trials=0))[0] == 0


def test_a_full_disk_stops_the_run_with_the_cause_and_loses_nothing(search):
    assert Command(*search(trials=1)).wait()[0] == 0
    saved, size = folds(), Path("studies/tissue/study.db").stat().st_size
    code, printed = Command(*search(trials=6), file_limit=size).wait()
    assert code == 1 and "free space" in printed and "Traceback" not in printed
    assert Command(*search(trials=6)).wait()[0] == 0 and saved < folds()
    assert_whole(6)


def test_a_read_only_study_can_be_shown_and_refuses_to_run_clearly(search, cli):
    assert cli(*search(trials=1))[0] == 0
    saved = folds()
    # Root ignores permissions, but SQLite will not write a file that claims a later format.
    with Path("studies/tissue/study.db").open("r+b") as file:
        file.seek(18)
        file.write(b"\x03")
    code, printed = Command(*search()).wait()
    assert code == 1 and "readonly" in printed and "permissions" in printed
    assert cli("show")[0] == 0 and folds() == saved


def test_damaged_cache_files_are_made_again(search, cli, monkeypatch):
    monkeypatch.setenv("PCSEARCH_CACHE", str(Path("cache").resolve()))
    assert cli(*search(trials=1))[0] == 0
    files = [file for file in Path("cache").rglob("*") if file.is_file()]
    for number, file in enumerate(files):
        content = file.read_bytes()
        flipped = content[:-2000] + bytes(255 - byte for byte in content[-2000:])
        file.write_bytes((b"", content[: len(content) // 2], flipped)[number % 3])
    assert len(files) > 30 and Command(*search(trials=2)).wait()[0] == 0
    assert_whole(2)


def test_a_damaged_or_newer_study_is_refused_clearly(search, cli):
    cli(*search(trials=0))
    with closing(sqlite3.connect("studies/tissue/study.db")) as database, database:
        database.execute(
            "UPDATE pcsearch_studies SET settings = json_set(settings, '$.format_version', 99)"
        )
    assert "Upgrade pcsearch" in cli("show")[2]
    Path("studies/tissue/study.db").write_text("not a database " * 100)
    code, _, err = cli(*search())
    assert code == 1 and "Restore it from a copy" in err


@pytest.mark.parametrize("server", [False, True], ids=["sqlite", "postgresql"])
def test_eight_runs_started_at_once_share_one_new_study(server, search, request):
    storage = request.getfixturevalue("postgres") if server else None
    command = (*search(trials=11, baselines="LeNet-SE"), *["--storage", storage] * server)
    runs = [Command(*command) for _ in range(8)]
    wait_until(lambda: trials(storage))
    app, statuses = optuna_dashboard.wsgi(pcsearch.open_study(storage=storage).database.optuna), []
    while any(run.process.is_alive() for run in runs):
        request = {
            "REQUEST_METHOD": "GET",
            "PATH_INFO": "/api/studies/1",
            "wsgi.errors": sys.stderr,
        }
        app(request, lambda status, *_: statuses.append(status))
        time.sleep(0.2)
    results = [run.wait() for run in runs]
    assert [code for code, _ in results] == [0] * 8, results
    assert set(statuses) == {"200 OK"}
    assert_whole(11, ["LeNet-SE"], storage)


def test_workers_are_replaced_when_killed_and_end_with_their_parent(search):
    parent = Command(*search(trials=18), "--workers", 2)
    wait_until(folds)
    family = psutil.Process(parent.process.pid)
    first = family.children()
    first[0].kill()
    wait_until(lambda: len(set(family.children()) - set(first)) == 1)
    children, saved, began = family.children(), folds(), time.monotonic()
    parent.send(SIGINT)
    assert parent.wait()[0] == 130 and time.monotonic() - began < 30
    wait_until(lambda: all(not c.is_running() or c.status() == "zombie" for c in children))
    started = len(trials())
    code, printed = Command(*search(trials=started + 1), "--workers", 2).wait()
    assert code == 0 and f"[{started + 1}/{started + 1}]" in printed and saved <= folds()
    assert_whole(started + 1)


def test_dropped_connections_lose_nothing(search, postgres):
    run, server, dropped = Command(*search(), "--storage", postgres), Database(postgres).url, 0
    wait_until(lambda: trials(postgres))
    others = "datname = current_database() AND pid <> pg_backend_pid()"
    saved = set()
    with sql.create_engine(server, isolation_level="AUTOCOMMIT").connect() as connection:
        while run.process.is_alive():
            query = f"SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE {others}"
            dropped += connection.exec_driver_sql(query).scalar()
            saved |= set(
                connection.exec_driver_sql("SELECT trial, fold, seconds FROM pcsearch_folds")
            )
            time.sleep(0.05)
    code, printed = run.wait()
    assert code == 0 and dropped > 5 and saved <= folds(postgres), printed
    assert_whole(3, storage=postgres)


def test_the_password_never_appears(search, postgres, cli):
    url = Database(postgres).url
    if not url.password:
        pytest.skip("needs a server that asks for a password")
    printed = cli(*search(trials=1), "--storage", postgres)
    for command in ("show", "--json"), ("export",), ("report",), ("show", "--study", "other"):
        printed += cli(*command, "--storage", postgres)
    wrong = url.set(database="missing").render_as_string(hide_password=False)
    for misspelt in (wrong, postgres.replace("://", ":/"), postgres.replace("@", "@x@")):
        printed += (failure := cli("show", "--storage", misspelt))
        assert failure[0] == 1
    stored = json.dumps(pcsearch.open_study(storage=postgres).settings.model_dump(mode="json"))
    written = Path("best.yaml").read_text() + Path("report.html").read_text()
    assert "--storage postgresql://" in printed[2] and not Path("studies").exists()
    assert url.password not in f"{printed} {stored} {written}"


def test_a_dask_cluster_finishes_a_study_though_a_worker_is_killed(search):
    dask, quiet = Path(sys.executable).with_name("dask"), {"stderr": subprocess.DEVNULL}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", "scheduler.json"]
    cluster = [subprocess.Popen([dask, "scheduler", "--port", "0", *local], **quiet)]
    try:
        worker = [dask, "worker", "--no-nanny", "--nthreads", "1", *local]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
        cluster += [subprocess.Popen(worker, env=one_thread, **quiet) for _ in range(2)]
        file = Path("scheduler.json")
        address = json.loads(wait_until(lambda: file.exists() and file.read_text()))["address"]
        run = Command(*search(trials=8), "--scheduler", address, "--workers", 2)
        running = wait_until(lambda: [t for t in trials() if t.running and t.scores])[0]
        with closing(sqlite3.connect("studies/tissue/study.db", timeout=60)) as database:
            query = "SELECT worker FROM pcsearch_claims WHERE slot = ?"
            victim = json.loads(database.execute(query, [running.slot]).fetchone()[0])["process"]
        next(process for process in cluster if process.pid == victim).kill()
        saved = folds()
        code, printed = run.wait()
        assert code == 0 and saved <= folds(), printed
        assert_whole(8)
    finally:
        for process in cluster:
            process.kill()
            process.wait()


@pytest.mark.parametrize(
    ("error", "said", "failures"),
    [
        (torch.AcceleratorError("CUDA error: unspecified launch failure"), "GPU has failed", 0),
        (torch.OutOfMemoryError("CUDA out of memory"), "all failed", 2),
    ],
)
def test_a_failing_card_costs_a_study_no_anchor(
    error, said, failures, images, quick_space, monkeypatch
):
    monkeypatch.setattr("pcsearch.search.agenda.MAX_FAILURES_IN_A_ROW", 2)

    def run():
        return pcsearch.run(images, trials=3, space=quick_space, baselines="none").trials()

    failing = mock.patch("pcsearch.training.fitting.fit_heads", side_effect=error)
    with failing, pytest.raises(InputError, match=said):
        run()
    assert sum(bool(trial.failure) for trial in trials()) == failures
    finished = [trial for trial in run() if trial.complete]
    assert (len(finished), sum(trial.anchor for trial in finished)) == (3, 2)
