import json
from pathlib import Path

import pytest

from tests.helpers import save, small, tissue, write_images

METRICS = {"f1", "macro_f1", "accuracy", "balanced_accuracy", "precision", "recall"}
METRICS |= {"specificity", "mcc", "auc"}


def test_the_main_job(cli, images, space):
    search = (
        "run",
        "--trials",
        2,
        "--data",
        images,
        "--space",
        space,
        "--baselines",
        "DenseNet+DT",
    )
    code, out, err = cli(*search, "--device", "cpu")
    assert code == 0 and out.startswith("Verdict: ") and "DenseNet+DT" in out
    assert "best F1" in err and "left" in err and "Next: pcsearch report" in err
    assert "Expected F1 of cancer on new patients" in out
    everything = cli("show", "--all")[1]
    assert all(words in everything for words in ("not pre-trained", "Published", "optimistic"))

    shown = json.loads(cli("show", "--json")[1])
    assert {"metric", "best", "estimate"} <= set(shown)
    assert shown["estimate"]["low"] <= shown["estimate"]["f1"] <= shown["estimate"]["high"]
    assert "\\begin{tabular}" in cli("show", "--table", "latex")[1]
    assert [t["baseline"] for t in shown["trials"]] == [None, None, "DenseNet+DT"]
    best = shown["trials"][shown["best"]]
    assert {"number", "state", "f1", "fold_f1", "parameters", "seconds"} <= set(best)

    assert cli("export", "-o", "best.yaml")[0] == 0
    scored = json.loads(cli("cv", "best.yaml", "--data", images, "--json", "--device", "cpu")[1])
    assert scored["fold_f1"] == best["fold_f1"] and set(scored) >= METRICS

    new = write_images("new", count=8, first=100)
    assert cli("train", "best.yaml", "--data", images, "-o", "model")[0] == 0
    assert set(json.loads(cli("evaluate", "model", "--data", new, "--json")[1])) >= METRICS
    assert "F1 of cancer" in cli("evaluate", "model", "--data", new)[1]
    assert cli("predict", "model", new, "-o", "predictions.csv")[0] == 0
    assert len(Path("predictions.csv").read_text().splitlines()) == 9
    assert cli("explain", "model", new, "-o", "heat")[0] == 0
    assert len(list(Path("heat").rglob("*.png"))) == 8

    for again in (
        ("export", "-o", "best.yaml"),
        ("train", "best.yaml", "--data", images, "-o", "model"),
        ("predict", "model", new, "-o", "predictions.csv"),
    ):
        code, _, err = cli(*again)
        assert code == 1 and "--force" in err
        assert cli(*again, "--force")[0] == 0


def test_without_data_the_demo_set_is_used_and_always_called_synthetic(cli, space):
    code, out, err = cli("run", "--trials", 1, "--space", space, "--baselines", "none")
    assert code == 0 and "97 synthetic images (55 cancer, 42 normal)" in out
    assert json.loads(cli("show", "--json")[1])["synthetic"]
    cli("export")
    assert "synthetic" in Path("best.yaml").read_text()
    cli("train", "best.yaml", "--data", "studies/_demo", "--where", "magnification=40x")
    err = cli("predict", "model", "studies/_demo/normal/synthetic_100x_00.png")[2]
    assert "synthetic" in err and "trained_on" in Path("predictions.csv").read_text()


def test_each_magnification_in_turn(cli, space):
    for number in range(24):
        save(
            f"data/{('a', 'b')[number % 2]}/{('40X', '100x')[number // 12]}/{number}.png",
            tissue(number),
        )
    options = ("--trials", 1, "--space", space, "--baselines", "none")
    code, _, err = cli("run", *options)
    assert code == 1 and "--each magnification" in err
    assert cli("run", *options, "--each", "magnification")[0] == 0
    assert sorted(p.name for p in Path("studies").iterdir()) == ["data-100x", "data-40x"]
    assert "several studies" in cli("show")[2]

    small().save("small.yaml")
    both = ("--each", "magnification", "--protocol", "holdout", "--json")
    results = json.loads(cli("cv", "small.yaml", "--data", "data", *both)[1])
    assert [(r["where"]["magnification"], len(r["fold_f1"])) for r in results] == [
        ("100x", 9),
        ("40x", 9),
    ]


def test_baselines_lists_all_sixteen(cli):
    listed = {row["name"]: row for row in json.loads(cli("baselines", "--json")[1])}
    assert len(listed) == 16 and listed["I+D+M+T"]["parameters"] == 15_577_746
    assert "97.39" in cli("baselines")[1]


def test_check_reports_everything_and_keeps_names_as_text(cli):
    for number in range(10):
        save(f"data/{('[red]a', 'b')[number % 2]}/{number}.png", tissue(number))
    code, out, _ = cli("check", "--data", "data")
    assert code == 0 and "[red]a" in out and "No problem found" in out
    Path("data/b/empty.png").touch()
    code, out, _ = cli("check", "--data", "data", "--json")
    found = json.loads(out)
    assert code == 1 and (found["images"], found["classes"]) == (10, {"[red]a": 5, "b": 5})
    assert len(found["folds"]) == found["groups"] == 10 and "b/empty.png" in found["problems"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("show", "no study"),
        ("run --data nowhere", "no file or folder nowhere"),
        ("run --data {images} --where patient", "as in magnification=40x"),
        ("run --data {images} --where lable=a", "Did you mean 'label'"),
        ("run --data {images} --positive tumour", "no class 'tumour'"),
        ("run --data {images} --baselines vgg", "no baseline 'vgg'"),
        ("run --data {images} --weights nowhere", "no pre-trained weights"),
        ("cv best.yaml --data {images}", "no file best.yaml"),
        ("train 2024 --data {images}", "not one baseline"),
        ("predict nowhere {images}", "not a finished model"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_nothing_behind(arguments, message, cli, images):
    code, out, err = cli(*arguments.format(images=images).split())
    assert code == 1 and message in err and not out
    assert not list(Path().iterdir())


def test_studies_are_listed_even_beside_a_damaged_one(cli, images, space):
    assert "no study yet" in cli("studies")[1]
    cli("run", "--data", images, "--space", space, "--trials", 0, "--baselines", "none")
    Path("studies/bad").mkdir()
    Path("studies/bad/study.db").write_text("not a database " * 100)
    bad, good = json.loads(cli("studies", "--json")[1])
    assert "Restore" in bad["problem"] and (good["study"], good["trials"]) == ("tissue", 0)
    assert "30 images" in cli("studies")[1]


def test_the_cache_is_shown_and_cleared_and_nothing_else_is(cli, images, monkeypatch):
    monkeypatch.setenv("PCSEARCH_CACHE", ".")
    save("images/mine.png", tissue(0))
    cli("check", "--data", images)
    assert "31 files" in cli("cache")[1] and "31 files" in cli("cache", "--clear")[1]
    assert [file.name for file in Path().rglob("*.*")] == ["mine.png"]
    assert "signatures: 0 files" in cli("cache")[1]


def test_fetched_weights_are_found_offline(cli, images, weights, monkeypatch):
    def from_hub(repository, file, revision):
        return str(weights / f"{repository.removeprefix('timm/')}.safetensors")

    with monkeypatch.context() as online:
        online.setattr("huggingface_hub.try_to_load_from_cache", from_hub)
        assert cli("fetch", "--space", "paper", "-o", "carried")[0] == 0
    small().save("small.yaml")
    assert cli("train", "small.yaml", "--data", images, "--weights", "carried")[0] == 0
    assert Path("carried/vgg16.tv_in1k/model.safetensors").exists()
