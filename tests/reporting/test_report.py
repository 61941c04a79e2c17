import csv
import shutil
from pathlib import Path

import pytest

import pcsearch
from pcsearch import Data
from pcsearch.reporting.tables.text_table import TextTable
from tests.helpers import save, tissue

HOSTILE = ["<img src=x onerror=alert(1)>", "<b>=1+1 & $x_%", "007"]
HOVERS = """() => [...document.querySelectorAll(".plot")].flatMap((plot) => plot.data)
    .map((one) => one.hoverinfo ?? one.hovertemplate ?? "trace ").join()"""


@pytest.fixture
def run(space, weights):
    def start(data, **options):
        where = {"space": space, "weights": weights, "baselines": "none", "device": "cpu"}
        return pcsearch.run(Data(path=data, folds=2), **(where | options))

    return start


@pytest.fixture
def hostile(run):
    for number in range(18):
        save(f"odd/{HOSTILE[number % 3]}/secret<i>{number}.png", tissue(number))
    save("odd/007/secret-blank.png", tissue(0) * 0)
    return run("odd", trials=3)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_page_draws_offline_and_names_stay_text(study, hostile):
    from playwright.sync_api import sync_playwright

    pcsearch.report([study, hostile], "report.html", device="cpu")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        events, address = [], Path("report.html").resolve().as_uri()
        page.route(lambda url: url.startswith("http"), lambda route: events.append(route.abort()))
        for kind in ("pageerror", "dialog"):
            page.on(kind, lambda event: events.append(event))
        page.goto(address)
        page.wait_for_function("() => !document.querySelector('.plot:not(.js-plotly-plot)')")
        assert page.locator(".plot .main-svg").count() >= 15 and not events
        text = page.inner_text("body")
        assert text.index("Expected F1 of cancer") < text.index("Results on the folds")
        assert HOSTILE[0] in text and "secret<i>" in text and "Side by side" in text
        assert set(page.locator("#study-odd .xtick").all_text_contents()) >= set(HOSTILE)
        assert page.locator("#study-odd .mistakes img").count() == 16
        assert "trace " not in page.evaluate(HOVERS)
        page.wait_for_function("() => document.querySelectorAll('.on-paper').length >= 10")
        for media, width in (("print", 690), ("screen", 390)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            page.wait_for_function(f"() => document.documentElement.scrollWidth <= {width}")
        with page.expect_download() as saving:
            page.locator("a[download='tissue.csv']").click()
        assert "LeNet-SE *" in Path(saving.value.path()).read_text()


def test_a_copy_for_sharing_names_no_file_and_needs_no_images(hostile):
    shutil.rmtree("odd")
    pcsearch.report(hostile, "shared.html", images=False)
    page = Path("shared.html").read_text().split("<script>")[0]
    assert "secret" not in page and "<img" not in page and str(Path.cwd()) not in page
    assert hostile.settings.fingerprint["images"] in page and "3 candidates" in page
    pcsearch.report(hostile, "own.html")
    page = Path("own.html").read_text()
    assert "The images cannot be shown" in page and "secret-blank.png" in page


def test_a_study_with_no_finished_trial_or_still_running(run, images):
    def report_and_stop(progress):
        if len(progress.trial.scores) == 1:
            name = f"{progress.trial.number}.html"
            pcsearch.report(pcsearch.open_study(), name, images=False)

    run(images, trials=2, on_progress=report_and_stop)
    first, second = Path("0.html").read_text(), Path("1.html").read_text()
    assert "no winner yet" in first and "still running" in first
    assert "Expected F1" in second and "still running" in second


def test_tables_keep_text_as_text():
    table = TextTable(["System", ">F1"], [["=A1 | <b>_x_ \\input{y} 5% & $", "-2.5"]], ["[a](b)"])
    assert list(csv.reader(table.as_text("csv").splitlines()))[1] == [
        f"'{table.rows[0][0]}",
        "-2.5",
    ]
    assert r"| =A1 \| \<b\>\_x\_ \\input{y} 5% \& \$ | -2.5 |" in table.as_text("markdown")
    assert r"\_x\_ \textbackslash{}input\{y\} 5\% \& \$ & -2.5 \\" in table.as_text("latex")
