"""The docs' commands and Python examples really run, on tiny images with tiny shipped spaces."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import timm
import typer.main
import yaml
from safetensors.torch import save_file

import pcsearch
from pcsearch.cli import app
from tests.data.slides import annotate, area, write_slide
from tests.helpers import TINY_SPACE, save, small, tissue, write_images, write_patients

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These wait for a person, a cluster or the network. Their options are still parsed.
ONLY_PARSED = (
    "dashboard",
    "app",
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
def laboratory(monkeypatch, backbones, quick_space, cli):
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
    write_images("glas", count=40, first=300)
    for number in range(6):
        write_slide(f"slides/S{number}.svs", seed=number, mpp=0.125)
        annotate(f"S{number}", area("tumour", 0, 0, 320, 512), area("normal", 320, 0, 768, 512))
    rows = [f"{n:03},{('low', 'high', 'normal')[n % 3]},{'AB'[n // 6]}" for n in range(12)]
    rows += [f"S{n},{('low', 'high')[n % 2]},A" for n in range(6)]
    Path("patients.csv").write_text("\n".join(["Patient ID,Diagnosis,hospital", *rows]))
    (write_patients("biopsies", fields=2) / "labels.csv").unlink()
    write_images("february", count=8, first=400)
    Path("default.yaml").write_text(TINY_SPACE)
    names = json.dumps(list(backbones.values()))
    Path("wide.yaml").write_text(f"{TINY_SPACE}backbones: {{names: {names}}}")
    spaces = {name: Path(f"{name}.yaml") for name in ("default", "wide")}
    spaces |= {"paper": spaces["default"], "patients": quick_space}
    monkeypatch.setattr("pcsearch.config.space.shipped_spaces", lambda: spaces)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page)], ids=lambda page: page.name
)
def test_a_pages_commands_run_in_order(page, laboratory, cli):
    few = {"--trials": 2, "--baselines": "none", "--folds": 2}
    listed = commands(page)
    if listed[0][0] not in ("run", "check", "fetch", "tile"):
        assert cli(*with_options(["run", "--data", "images"], few))[0] == 0
    if listed[0][0] in ("evaluate", "predict"):
        assert cli("train")[0] == 0
    if not any(words[0] == "export" for words in listed):
        small().save("best.yaml")
    for words in listed:
        if set(ONLY_PARSED) & set(words) or "--storage" in words:
            words = [*words, "--help"]
        elif words[0] == "tile":
            words = with_options(words, {"--mpp": 0.125, "--size": 64, "--max-tiles": 8})
        elif "--update" in words:
            words = with_options(words, {"--trials": 1})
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


@pytest.mark.parametrize("example", [one for page in PAGES for one in examples(page, "yaml")])
def test_every_yaml_example_runs(example, images, backbones, weights):
    """A config is scored. Anything else is a part of a search space, and is searched."""
    content, data = yaml.safe_load(example), pcsearch.Data(path=images, folds=2)
    arguments = content.get("backbones", {}).get("arguments", {}).get("./my-model", {})
    shutil.copytree(backbones["vit"], "my-model")
    if arguments:
        config = json.loads(Path("my-model/config.json").read_text())
        own = config["model_args"] | arguments | {"mlp_layer": timm.layers.SwiGLUPacked}
        model = timm.create_model(config["architecture"], **own)
        save_file(model.state_dict(), "my-model/model.safetensors")
    if "network" in content:
        Path("config.yaml").write_text(example)
        assert len(pcsearch.cross_validate("config.yaml", data, weights=weights)) == 2
    else:
        space = yaml.safe_load(TINY_SPACE) | {"hybrids": "backbones" not in content} | content
        Path("space.yaml").write_text(yaml.safe_dump(space))
        options = {"trials": 1, "baselines": "none", "weights": weights}
        assert pcsearch.run(data, space="space.yaml", **options).best()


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


def test_help_is_grouped_by_task_and_loses_no_command(cli):
    listed = cli("--help")[1]
    assert listed.index("From labelled images") < listed.index("Read the results")
    assert all(f"\n  {name} " in listed for name in typer.main.get_command(app).commands)
    assert "Reading the data:\n  --where" in cli("run", "--help")[1]


def test_a_mistyped_command_or_option_gets_a_suggestion_and_completion_works(cli, monkeypatch):
    assert "'report'" in cli("reprot")[2] and "--trials" in cli("run", "--trails", 3)[2]
    monkeypatch.setenv("_PCSEARCH_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "pcsearch run --time")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert cli()[1].split() == ["--timeout"]
