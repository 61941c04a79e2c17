from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import pcsearch
from pcsearch import Data, InputError
from pcsearch.config.recipe import RidgeSolver
from pcsearch.features.tiles import TileValues
from pcsearch.models.pooling import ProjectedAttentionPool, TopPool
from pcsearch.training.fitting import fit_once
from pcsearch.training.solvers.bags import fit_gated_pool, fit_top_pool
from tests.helpers import on_backbone, read_rows, write_patients


def made_bags(count, seed):
    """Two tiles of each positive bag lie apart in the first channel."""
    rng = np.random.default_rng(seed)
    bags = [rng.normal(size=(rng.integers(15, 25), 8)) for _ in range(count)]
    for bag in bags[1::2]:
        bag[:2, 0] += 8
    return [torch.tensor(bag, dtype=torch.float32) for bag in bags], np.arange(count) % 2


def pooling(backbones, kind):
    candidate = on_backbone(backbones["convnext"], pooling="pyramid")
    network = candidate.network.changed(logistic_c=None, ridge=RidgeSolver(), tile_pooling=kind)
    return candidate.changed(network=network, class_weights=True)


def test_both_poolings_find_the_telling_tiles_of_new_bags():
    torch.manual_seed(0)
    top, gated = TopPool(0, 8, 2, 0.1), ProjectedAttentionPool(0, 8)
    fit_top_pool(top, *made_bags(40, 0), RidgeSolver(), seed=0)
    fit_gated_pool(gated, *made_bags(40, 0), seed=0)
    for bag in made_bags(10, 1)[0][1::2]:
        assert set(top.score(bag)[:, 1].topk(2).indices.tolist()) == {0, 1}
        assert gated.attention(gated.project(bag)).argmax() < 2


@pytest.mark.parametrize("pool", [TopPool(0, 8, 2, 0.1), ProjectedAttentionPool(0, 8)], ids=type)
def test_a_bag_is_pooled_alike_alone_and_among_larger_ones(pool):
    bags = [bag[:size] for bag, size in zip(made_bags(4, 0)[0], (1, 15, 10, 3), strict=True)]
    batch = TileValues({"x": torch.cat(bags)}, np.array([len(bag) for bag in bags])).as_batch()
    alone = torch.cat([pool.of_one_bag(bag) for bag in bags])
    torch.testing.assert_close(pool(batch.values["x"], layout=batch.layout), alone)
    torch.testing.assert_close(pool(bags[0]), alone[:1])


@pytest.mark.parametrize("kind", ["top-k", "attention"])
def test_nothing_of_a_scored_patient_reaches_the_pooling(kind, backbones, extractor):
    cohort = pcsearch.check(Data(path=write_patients("data"), unit="patient", folds=3)).cohort
    samples, (training, scored) = cohort.samples, cohort.splits[0]
    bags, labels = list(samples.bags), samples.labels.copy()
    for row in scored:
        bags[row], labels[row] = bags[training[0]], 1 - labels[row]
    states = [
        fit_once(extractor, pooling(backbones, kind), one, training).members[0].tail.state_dict()
        for one in (samples, replace(samples, bags=bags, labels=labels))
    ]
    assert all(torch.equal(states[0][name], states[1][name]) for name in states[0])


def test_a_search_by_patient_from_folds_to_answers(quick_space, extractor, cli):
    data = Data(path=write_patients("data", count=24), unit="patient", folds=3)
    study = pcsearch.run(data, space=quick_space, trials=3)
    poolings = [trial.candidate.network.tile_pooling for trial in study.trials()]
    assert poolings == ["top-k", "attention", "mean"] and not study.settings.baselines
    assert study.trials()[0].scores.f1 > 0.9
    assert cli("export", "-o", "folds.csv")[0] == 0
    assert [row["patient"] for row in read_rows("folds.csv")] == [f"P{n:03}" for n in range(24)]

    card = pcsearch.train_recommended(study, "model")
    model, new = pcsearch.load_model("model"), write_patients("new", count=6, first=50)
    predictions = model.predict(new)
    assert predictions.labels == ["normal", "cancer"] * 3 and predictions.by.images == [6] * 6
    assert len(model.predict(new, by="image").images) == 36
    scores = model.evaluate(new)
    assert (scores["images"], scores["unit"], scores["f1"]) == (6, "patient", 1)

    unseen = pcsearch.check(Data(path=new, unit="patient"), purpose="train").cohort.samples
    fitted = fit_once(extractor, card.candidate, pcsearch.check(data).cohort.samples)
    expected = fitted.probabilities_of(unseen.bags)
    np.testing.assert_allclose(predictions.probabilities, expected, atol=0.03)
    assert cli("report")[0] == 0


def test_a_unit_has_one_label_and_slides_are_told_apart_by_their_patient():
    table = write_patients("data", fields=2) / "labels.csv"
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([f"{header},slide", *(f"{r},{n % 2}" for n, r in enumerate(rows))]))
    cohort = pcsearch.check(Data(path=table, unit="slide")).require_usable()
    assert cohort.samples.names[:3] == ["0 @ P000", "1 @ P000", "0 @ P001"]
    assert len(set(cohort.groups)) == 12
    table.write_text(table.read_text().replace("normal", "cancer", 1))
    with pytest.raises(InputError, match=r"one label for each patient.*\n.*P000: cancer, normal"):
        pcsearch.check(Data(path=Path("data"), unit="patient")).require_usable()
