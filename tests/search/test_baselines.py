import pytest

from pcsearch import InputError, baseline
from pcsearch.search.baselines import all_baselines, select_baselines


def names(selection, effort="quick"):
    return [found.name for found in select_baselines(selection, effort)]


def test_selections():
    assert len(names("default", "full")) == len(names("all")) == 16
    assert set(names("all")) - set(names("default")) == {"VGG16+LeNet", "VGG16+CA+dilation"}
    assert [len(names(year)) for year in ("2022", "2024", "2025", "none")] == [7, 6, 3, 0]
    assert names("lenet-se, i+d+d+m") == ["I+D+D+M", "LeNet-SE"]
    with pytest.raises(InputError, match="Did you mean 'LeNet-SE'"):
        names("LeNet")


@pytest.mark.parametrize(
    ("name", "phases", "validation", "patience"),
    [
        ("I+D+M+T", [(30, 5e-4, 0), (8, 5e-5, "all")], 0.2, None),
        ("DenseNet-201+CLAHE", [(35, 1e-4, 0), (8, 1e-5, "all")], 0.2, None),
        ("LeNet-SE", [(30, 1e-3, 0)], 0.25, 5),
    ],
)
def test_full_effort_is_the_published_recipe(name, phases, validation, patience):
    recipe = baseline(name).training
    assert [(p.epochs, p.learning_rate, p.unfreeze) for p in recipe.phases] == phases
    assert (recipe.batch_size, recipe.validation_fraction, recipe.patience) == (
        32,
        validation,
        patience,
    )
    assert not all_baselines()[name].is_shortened(baseline(name, seed=3))


def test_quick_effort_shortens_only_what_trains():
    shortened = {
        n for n, b in all_baselines().items() if b.is_shortened(baseline(n, effort="quick"))
    }
    assert set(all_baselines()) - shortened == {"DenseNet+DT", "DenseNet+RF", "DenseNet+KNN"}


def test_a_first_phase_that_trains_only_the_head_is_kept_whole():
    epochs = [
        baseline("I+D+M+M", effort="quick", pretrained=pretrained).training.phases[0].epochs
        for pretrained in (False, True)
    ]
    assert epochs == [4, 30]
