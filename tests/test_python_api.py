import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.model_selection import GroupKFold, cross_val_score
from torch import nn

import pcsearch
from pcsearch import Candidate, InputError
from pcsearch.config.candidate import Decision, Ensemble
from pcsearch.config.preprocessing import Clahe, Preprocessing
from pcsearch.config.recipe import Phase, Recipe
from tests.helpers import TINY_SPACE, on_backbone, save, small, tissue

DOCS = Path(__file__).parents[1] / "docs"


def python_in(page, heading):
    """The first Python example below a heading of the docs."""
    below = (DOCS / page).read_text().split(f"## {heading}\n")[1]
    return re.search(r"```python\n(.*?)```", below, re.DOTALL)[1]


def test_every_public_name_resolves():
    assert all(callable(getattr(pcsearch, name)) for name in dir(pcsearch))


def test_a_study_opens_as_a_table_and_as_an_optuna_study(study):
    table = study.to_pandas().set_index("number")
    assert table.loc[study.best().number, "f1"] == study.best().scores.f1
    assert {"params.dropout", "metrics.auc", "baseline"} <= set(table)
    assert len(study.to_optuna().trials) == len(table) == 25


def test_a_built_network_has_its_pretrained_weights_and_trains_in_a_plain_loop(weights, extractor):
    network = pcsearch.build_network(small("M", "T"), 3, weights=weights)
    stem = extractor.weights.state("densenet201.tv_in1k")["features.conv0.weight"]
    assert torch.equal(network.stem.conv0.weight, stem)
    network(torch.randn(2, 3, 64, 64)).logsumexp(1).sum().backward()
    assert all(weight.grad is not None for weight in network.parameters())
    with pytest.raises(InputError, match="not one trainable network"):
        pcsearch.build_network(pcsearch.baseline("DenseNet+KNN"), 2)


def test_the_classifier_works_in_scikit_learn_on_paths_and_on_pixels(cohort, backbones):
    classifier = pcsearch.Classifier(on_backbone(backbones["convnext"], pooling="pyramid"))
    paths, labels = [image.path for image in cohort.images], np.array([10, 2])[cohort.labels]
    scores = cross_val_score(
        classifier, paths, labels, groups=cohort.groups, cv=GroupKFold(2), scoring="roc_auc"
    )
    assert scores.min() > 0.9
    pixels = np.stack([Image.open(path) for path in paths])
    assert classifier.fit(pixels, labels).predict(paths).tolist() == labels.tolist()
    bags = [[path, image] for path, image in zip(paths, pixels, strict=True)]
    np.testing.assert_allclose(
        classifier.predict_proba(bags), classifier.predict_proba(paths), atol=1e-4
    )
    with pytest.raises(InputError, match="Give paths"):
        classifier.predict(pixels / 255)


def test_the_docs_own_stage_is_searched_exported_and_served(images, weights):
    exec(python_in("python.md", "A stage type of your own"), {})
    Path("own.yaml").write_text(TINY_SPACE.replace("block: [D, M, T]", "block: Plain"))
    data = pcsearch.Data(path=images, folds=2)
    study = pcsearch.run(data, trials=1, space="own.yaml", baselines="none", weights=weights)
    pcsearch.train(pcsearch.export(study, "best.yaml"), images, "model", weights=weights)
    assert isinstance(pcsearch.load_model("model").network.stage3_1[0], nn.Conv2d)
    with pytest.raises(InputError, match="not 'M'"):
        pcsearch.register_stage("M", nn.Conv2d)


def test_an_installed_package_can_add_a_stage(monkeypatch, weights):
    Path("own-1.dist-info").mkdir()
    Path("own-1.dist-info/METADATA").write_text("Name: own\nVersion: 1\n")
    Path("own-1.dist-info/entry_points.txt").write_text(
        "[pcsearch.stages]\nTheirs = pcsearch.models.blocks:MBConv\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    assert hasattr(
        pcsearch.build_network(small("D", "Theirs"), 2, weights=weights).stage3_1, "body"
    )


def test_onnx_gives_the_same_probabilities_from_the_same_file(images, weights, backbones):
    adam = Recipe(phases=[Phase(epochs=1, learning_rate=1e-3)], batch_size=8)
    members = [
        small("T", "D", preprocessing=Preprocessing(size=64, clahe=Clahe())),
        small("M", "T"),
        on_backbone(backbones["vit"], tiles=2, tile_pooling="attention", training=adam),
        on_backbone(backbones["convnext"], cut=2, pooling="pyramid", test_flips=True),
    ]
    network, decision = Ensemble(members=members), Decision(temperature=1.5)
    candidate = Candidate(network=network, training=None, decision=decision)
    pcsearch.train(candidate, images, "model", weights=weights)
    model = pcsearch.load_model("model", device="cpu")
    pcsearch.export_onnx(model, "onnx")
    large = Image.fromarray(tissue(1, spot=(9, 9))).resize((700, 500))
    large.paste("white", (0, 0, 350, 250))
    save("field.jpg", large)
    example = {}
    exec(python_in("models.md", "ONNX"), example)
    # A tenth of the promise, since the mean of four members could hide one's error.
    expected = model.predict("field.jpg").probabilities
    np.testing.assert_allclose(example["probabilities"], expected, atol=1e-5)
    assert json.loads(Path("onnx/model.json").read_text())["classes"] == model.classes
