"""The docs' commands and Python examples really run, on tiny images with tiny shipped spaces."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer.main

from pcsearch.cli import app
from tests.helpers import TINY_SPACE, save, small, tissue, write_images

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These wait for a person, a cluster or the network. Their options are still parsed.
ONLY_PARSED = (
    "dashboard",
    "fetch",
    "--scheduler",
    "--workers",
    "--install-completion",
    "onnx",
    "--backbone",
)


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = "".join(examples(page, "sh")).replace("\\\n", " ").replace("&& .venv/bin/", "\n")
    return [
        shlex.split(line, comments=True)[1:]
        for line in lines.splitlines()
        if line.startswith("pcsearch ")
    ]


def with_options(words, options):
    """In place of the example's own values, since an option may be given only once."""
    words = list(words)
    for flag, value in options.items():
        if flag in words:
            words[words.index(flag) + 1] = value
        else:
            words += [flag, value]
    return words


@pytest.fixture
def laboratory(monkeypatch, backbones, cli):
    """The folders that the docs name."""
    table = write_images("images", count=24) / "labels.csv"
    header, *rows = table.read_text().splitlines()
    rows = [f"{row},{('40x', '100x')[at % 2]}" for at, row in enumerate(rows)]
    table.write_text("\n".join([f"{header},magnification", *rows]))
    shutil.copytree(write_images("new_patients", count=4, first=100), "unlabelled")
    table = write_images("lc25000", count=12, first=200) / "labels.csv"
    table.write_text(table.read_text().replace("patient", "source_tile"))
    for n in range(10):
        label = ("benign", "malignant")[n % 2]
        save(f"BreaKHis_v1/{label}/SOB/a/b/40X/SOB_B_A-14-{n}-40-001.png", tissue(n))
    Path("default.yaml").write_text(TINY_SPACE)
    names = json.dumps(list(backbones.values()))
    Path("wide.yaml").write_text(f"{TINY_SPACE}backbones: {{names: {names}}}")
    spaces = {name: Path(f"{name}.yaml") for name in ("default", "wide")}
    spaces["paper"] = spaces["default"]
    monkeypatch.setattr("pcsearch.config.space.shipped_spaces", lambda: spaces)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page)], ids=lambda page: page.name
)
def test_a_pages_commands_run_in_order(page, laboratory, cli):
    few = {"--trials": 2, "--baselines": "none", "--folds": 2}
    listed = commands(page)
    if listed[0][0] not in ("run", "check", "fetch"):
        assert cli(*with_options(["run", "--data", "images"], few))[0] == 0
    if not any(words[0] == "export" for words in listed):
        small().save("best.yaml")
    for words in listed:
        if set(ONLY_PARSED) & set(words) or "--storage" in words:
            words = [*words, "--help"]
        elif words[0] == "run":
            words = with_options(words, few | {"--effort": "quick"})
            if page.name == "baselines.md":
                words = with_options(words, {"--baselines": "I+D+D+M", "--trials": 0})
        elif words[0] == "cv":
            if "holdout" not in words:
                words = with_options(words, {"--folds": 2})
            if not words[1].endswith(".yaml"):
                words = with_options(words, {"--effort": "quick"})
        code, _, err = cli(*words)
        assert code == 0, f"{words}: {err}"


def test_the_python_pages_examples_run(laboratory, weights):
    for example in examples(ROOT / "docs/python.md", "python"):
        exec(example.replace("trials=200", "trials=1, baselines='none'"), names := {})
        assert "scores" not in names or len(names["scores"]) == 3
    assert len(Path("predictions.csv").read_text().splitlines()) == 5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_option_has_help_and_says_its_default():
    for name, command in typer.main.get_command(app).commands.items():
        assert command.help
        for option in command.params:
            assert option.help, f"{name} {option.name}"
            assert option.required or option.default is not None or "[default:" in option.help, (
                f"{name} {option.name}"
            )


def test_a_mistyped_command_or_option_gets_a_suggestion_and_completion_works(cli, monkeypatch):
    assert "'report'" in cli("reprot")[2] and "--trials" in cli("run", "--trails", 3)[2]
    monkeypatch.setenv("_PCSEARCH_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "pcsearch run --time")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert cli()[1].split() == ["--timeout"]
