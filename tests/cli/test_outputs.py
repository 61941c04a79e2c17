"""No output is of the wrong kind or replaces an input, and no option is passed over."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import pcsearch
from tests.helpers import small, write_images


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, space, weights):
    folder = tmp_path_factory.mktemp("prepared")
    data = pcsearch.Data(path=write_images(folder / "data", count=8), folds=2)
    options = {"weights": weights, "device": "cpu"}
    pcsearch.run(data, trials=1, space=space, baselines="none", root=folder / "studies", **options)
    small().save(folder / "small.yaml")
    pcsearch.train(small(), data, folder / "model", **options)
    return folder


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict model data/labels.csv -o data/labels.csv --force", "is an input"),
        ("predict model data -o data/labels.csv --force", "is an input"),
        ("explain model data -o model --force", "is an input"),
        ("onnx model -o model --force", "is an input"),
        ("train small.yaml --data data -o data --force", "is an input"),
        ("train small.yaml --data data --pretrained model -o model --force", "is an input"),
        ("pretrain small.yaml --data data -o . --force", "an input of this command"),
        ("export -o data/labels.csv --force", "is an input"),
        ("export -o studies/data/folds.csv --force", "is an input"),
        ("export -o studies/data/study.db --force", "not a .db file"),
        ("export -o best.json", "not a .json file"),
        ("report -o report.pdf", "not a .pdf file"),
        ("predict model data -o p.xls", "not a .xls file"),
        ("onnx model -o model.onnx", "writes a folder"),
        ("train small.yaml --data data -o model.pt", "writes a folder"),
        ("cv small.yaml --data data --effort quick", "holds its own schedule"),
        ("train small.yaml --data data --effort full -o other", "holds its own schedule"),
        ("cv small.yaml --data data --protocol holdout --folds 2", "nine splits of its own"),
        ("check --data data --data model", "given 2 times"),
        ("cv none --data data", "names nothing"),
        ("show --json --table csv", "Give one of them"),
        ("show --top 3 --table csv", "Give one of them"),
        ("export -o p.csv --sensitivity 0", "Drop --sensitivity"),
    ],
)
def test_a_refusal_changes_nothing(arguments, message, prepared, cli, monkeypatch):
    monkeypatch.chdir(prepared)
    before = contents(prepared)
    code, _, err = cli(*arguments.split())
    assert code == 1 and message in err and contents(prepared) == before


@pytest.mark.parametrize("command", ["predict model data", "export"])
def test_every_form_of_a_table_holds_the_same(command, prepared, cli):
    shutil.copytree(prepared, Path.cwd(), dirs_exist_ok=True)
    for name in ("p.csv", "p.tsv", "p.xlsx"):
        assert cli(*command.split(), "-o", name)[0] == 0
    expected = pd.read_csv("p.csv")
    assert len(expected) == 8
    pd.testing.assert_frame_equal(pd.read_csv("p.tsv", sep="\t"), expected)
    pd.testing.assert_frame_equal(
        pd.read_excel("p.xlsx", engine="openpyxl"), expected, check_dtype=False
    )


def test_each_takes_values_that_are_alike_once_made_safe(cli, images, space):
    header, *rows = (images / "labels.csv").read_text().splitlines()
    rows = [f"{images}/{row},{('H&E', 'H/E')[at % 2]}" for at, row in enumerate(rows)]
    Path("stains.csv").write_text("\n".join([f"{header},stain", *rows]))
    search = ("run", "--data", "stains.csv", "--space", space, "--each", "stain", "--trials", 0)
    for naming in ([], ["--study", "mine"], [], ["--study", "mine"]):
        assert cli(*search, "--baselines", "none", *naming)[0] == 0
    studies = [pcsearch.open_study(folder.name) for folder in Path("studies").iterdir()]
    assert sorted(s.settings.data.where["stain"] for s in studies) == ["h&e", "h&e", "h/e", "h/e"]
