import json
import re
import shutil
import signal
import socket
import tempfile
import threading
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
import pytest

import pcsearch
from pcsearch.reporting.pages import app
from pcsearch.reporting.pages.serving import local_server
from tests.helpers import read_rows, save, tissue
from tests.processes import Command, wait_until


@pytest.fixture
def model(quick_model):
    return pcsearch.load_model(quick_model)


def test_uploads_are_bounded_come_only_from_the_page_and_are_not_kept(model, monkeypatch, tmp_path):
    monkeypatch.setattr(app, "MAX_BYTES", 50_000)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    client = app.make_app(model).test_client()
    token = json.loads(re.search("data-settings='(.*)'", client.get("/").text)[1])["token"]
    ours = {"Origin": "http://localhost", "X-Token": token}
    save("a.png", tissue(1))

    def status(content=None, name="a.png", **headers):
        content = Path("a.png").read_bytes() if content is None else content
        return client.post(f"/answer?name={name}", data=content, headers=ours | headers).status_code

    assert status() == status(name="../../b.png") == 200
    assert status(Origin="http://localhost:1") == status(**{"X-Token": "é"}) == 403
    assert status(Host="elsewhere.test", Origin="http://elsewhere.test") == 400
    assert client.get("/", headers={"Host": "elsewhere.test"}).status_code == 400
    assert status(b"0" * 50_001) == 413 and status(b"no image") == status(name="a.svs") == 422
    assert not list(scratch.iterdir())


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_a_colleague_adds_a_folder_drops_a_file_and_saves_the_table(model):
    from playwright.sync_api import sync_playwright

    save("=lâminas/<img src=x onerror=alert(1)>.png", tissue(500, spot=(9, 9)))
    save("=lâminas/glass.png", np.full((64, 64, 3), 240, np.uint8))
    Path("=lâminas/broken.jpg").write_text("no image")
    Path("=lâminas/notes.txt").write_text("no image")
    save("dropped.png", tissue(501))
    with local_server(app.make_app(model), 0) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address, events = f"http://127.0.0.1:{server.server_port}/", []
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.route(lambda url: not url.startswith(address), lambda r: events.append(r.abort()))
        for kind in ("pageerror", "dialog"):
            page.on(kind, lambda event: events.append(event))
        page.goto(address)
        assert "not a diagnostic device" in page.inner_text("body")
        page.set_input_files("#folder", "=lâminas")
        dropped = page.evaluate_handle(
            """(bytes) => {
                const transfer = new DataTransfer();
                transfer.items.add(new File([new Uint8Array(bytes)], "dropped.png"));
                return transfer;
            }""",
            list(Path("dropped.png").read_bytes()),
        )
        page.locator("article").first.wait_for()
        page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
        page.locator("article").nth(3).wait_for()
        text = page.inner_text("body")
        assert "3 answered" in text and "1 not read" in text and "1 left out as no image" in text
        assert "<img src=x" in text and "Do not trust this answer: no tissue" in text
        assert page.locator("article img").count() == 6 and not events
        with page.expect_download() as saving:
            page.click("#save")
        rows = read_rows(saving.value.path())
        server.shutdown()
    assert [row["prediction"] for row in rows][::2] == ["cancer", "normal"]
    assert rows[1]["image"] == "'=lâminas/glass.png" and rows[1]["flag"] == "no tissue"
    expected = model.predict("dropped.png").probabilities[0, 0]
    assert float(rows[2]["p_cancer"]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_no_image_is_left_behind_when_it_is_stopped(number, quick_model, images, tmp_path):
    (private := tmp_path / "private").mkdir()
    port = free_port()
    fault = ("pcsearch.reporting.pages.app.heat_of_file", 1, number)
    words = ("app", quick_model, "--port", port, "--no-browser")
    command = Command(*words, fault=fault, settings={"tempfile.tempdir": str(private)})
    address = f"http://127.0.0.1:{port}"

    def page():
        with suppress(OSError), urlopen(address) as response:
            return response.read().decode()

    token = re.search(r'"token": "(.+?)"', wait_until(page))[1]
    headers = {"X-Token": token, "Origin": address}
    content = (images / "normal/000.png").read_bytes()
    with suppress(OSError, HTTPException):
        urlopen(Request(f"{address}/answer?name=a.png", content, headers)).close()
    assert command.wait()[0] == 128 + number and not list(private.rglob("*.png"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
