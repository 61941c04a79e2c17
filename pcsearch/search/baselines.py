"""The sixteen systems of the three papers, as Candidates."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution

from pcsearch.config.candidate import Candidate
from pcsearch.config.dimensions import Params
from pcsearch.config.preprocessing import Augmentation, Clahe, Preprocessing
from pcsearch.config.recipe import Effort, Phase, Recipe
from pcsearch.config.space import ROTATION, Budget, load_space
from pcsearch.config.stages import Stage
from pcsearch.data.text import folded
from pcsearch.errors import InputError, choices_hint
from pcsearch.models.hybrid import SECOND_DENSE_BLOCK_LAYERS, Hybrid
from pcsearch.models.papers import DeepFeatures, FixedNetwork

PAPERS = {
    "2022": "Lauande et al. 2022",
    "2024": "Lauande et al. 2024",
    "2025": "Silva et al. 2025",
}
_CLAHE = Preprocessing(clahe=Clahe())
_LAUANDE_AUGMENTATION = Augmentation(rotation=ROTATION)
_SHORT_FINE_TUNE_LAYERS = 2


@dataclass(frozen=True)
class Baseline:
    """`published` is the paper's F1 on PCPAm, by magnification. It is never a measurement."""

    name: str
    year: str
    published: dict[str, float]
    recipe: Candidate
    cheap: bool = True

    def candidate(
        self, effort: Effort, budget: Budget, *, seed: int, size: int, pretrained: bool = False
    ) -> Candidate:
        """The published recipe at full effort, and one cut to `budget` at quick effort."""
        preprocessing = self.recipe.preprocessing.changed(size=size)
        published = self.recipe.changed(seed=seed, preprocessing=preprocessing)
        if effort == "full" or published.training is None:
            return published
        from pcsearch.models.cost import training_gflop

        first, *later = published.training.phases
        alone = published.changed(training=published.training.changed(phases=[first]))
        # A first phase that trains little more than a head, as after pre-training, is kept whole.
        if not pretrained and budget.max_gflop and training_gflop(alone, 2) > budget.max_gflop:
            first = first.changed(epochs=min(first.epochs, budget.epochs))
        short = {"epochs": budget.fine_tune_epochs, "unfreeze": _SHORT_FINE_TUNE_LAYERS}
        training = published.training.changed(
            phases=[first, *(phase.changed(**short) for phase in later)],
            batch_size=budget.batch_size,
        )
        augmentation = published.augmentation
        if augmentation:
            augmentation = augmentation.changed(views=budget.views)
        return published.changed(training=training, augmentation=augmentation)

    def is_shortened(self, candidate: Candidate) -> bool:
        return candidate.changed(seed=0, pretrained=None) != self.recipe

    def params(self) -> Params:
        """Its true values of the dimensions that every searched trial has."""
        recipe, network = self.recipe, self.recipe.network
        params: Params = {
            **network.as_params(),
            "dropout": getattr(network, "dropout", 0.0),
            "clahe": recipe.preprocessing.clahe is not None,
            "augmentation": "flips+rotation" if recipe.augmentation else "none",
            "stain_normalisation": False,
            "class_weights": False,
            "test_flips": False,
        }
        if recipe.training:
            params["learning_rate"] = recipe.training.phases[0].learning_rate
        return params


def _lauande(epochs: int, rate: float) -> Recipe:
    fine_tune = Phase(epochs=8, learning_rate=rate / 10, unfreeze="all")
    phases = (Phase(epochs=epochs, learning_rate=rate), fine_tune)
    return Recipe(phases=phases, batch_size=32, validation_fraction=0.2)


def _hybrid(second: str, third: str, at_40x: float, at_100x: float) -> Baseline:
    dense = Stage(block="D", depth=SECOND_DENSE_BLOCK_LAYERS)
    network = Hybrid(
        stage2=dense if second == "D" else Stage(block=second, width=384, depth=5),
        stage3=Stage(block=third, width=768, depth=2),
        dropout=0.35,
    )
    recipe = Candidate(
        network=network,
        preprocessing=_CLAHE,
        augmentation=_LAUANDE_AUGMENTATION,
        training=_lauande(30, 5e-4),
    )
    return Baseline(f"I+D+{second}+{third}", "2024", {"40x": at_40x, "100x": at_100x}, recipe)


def _densenet(clahe: bool, augmented: bool, at_40x: float, at_100x: float) -> Baseline:
    recipe = Candidate(
        network=FixedNetwork(kind="densenet201", dropout=0.35),
        preprocessing=_CLAHE if clahe else Preprocessing(),
        augmentation=_LAUANDE_AUGMENTATION if augmented else None,
        training=_lauande(35, 1e-4),
    )
    name = "DenseNet-201"
    if clahe:
        name += "+CLAHE"
    if augmented:
        name += "+aug"
    return Baseline(name, "2022", {"40x": at_40x, "100x": at_100x}, recipe)


def _features(name: str, classifier: Any, at_40x: float, at_100x: float, **grid: Any) -> Baseline:
    network = DeepFeatures.model_validate({"classifier": classifier, "grid": grid})
    recipe = Candidate(network=network, preprocessing=_CLAHE, training=None)
    return Baseline(f"DenseNet+{name}", "2022", {"40x": at_40x, "100x": at_100x}, recipe)


def _silva(name: str, kind: Any, rate: float, dropout: float, *scores: float) -> Baseline:
    recipe = Candidate(
        network=FixedNetwork(kind=kind, dropout=dropout),
        preprocessing=Preprocessing(normalise="unit"),
        augmentation=Augmentation(rotation=(0, 160)),
        training=Recipe(
            phases=(Phase(epochs=30, learning_rate=rate),),
            batch_size=32,
            validation_fraction=0.25,
            patience=5,
        ),
    )
    published = dict(zip(("40x", "100x", "both"), scores, strict=True))
    return Baseline(name, "2025", published, recipe, cheap="vgg" not in kind)


@cache
def all_baselines() -> dict[str, Baseline]:
    every = [
        _hybrid("D", "M", 0.9454, 0.9499),
        _hybrid("D", "T", 0.9391, 0.8909),
        _hybrid("T", "T", 0.8873, 0.9113),
        _hybrid("M", "T", 0.9478, 0.9477),
        _hybrid("T", "M", 0.9223, 0.9097),
        _hybrid("M", "M", 0.9578, 0.9122),
        _densenet(False, False, 0.9398, 0.9450),
        _densenet(True, False, 0.9739, 0.9592),
        _densenet(False, True, 0.9287, 0.9506),
        _densenet(True, True, 0.9372, 0.9731),
        _features("DT", "tree", 0.8969, 0.8175, criterion=["gini", "entropy"], max_depth=[3, None]),
        _features("RF", "forest", 0.9498, 0.9571, n_estimators=[50, 100], max_depth=[3, None]),
        _features(
            "KNN", "knn", 0.9547, 0.9327, n_neighbors=[1, 3, 5, 7], weights=["uniform", "distance"]
        ),
        _silva("LeNet-SE", "lenet_se", 1e-3, 0.0, 0.90, 0.93, 0.82),
        _silva("VGG16+LeNet", "vgg16_lenet", 1e-4, 0.5, 0.88, 0.88, 0.90),
        _silva("VGG16+CA+dilation", "vgg16_attention", 1e-4, 0.5, 0.86, 0.94, 0.90),
    ]
    return {system.name: system for system in every}


def select_baselines(selection: str, effort: Effort) -> list[Baseline]:
    """The baselines in a list of names, papers' years, 'default', 'all' and 'none'."""
    every = list(all_baselines().values())
    words = {
        "none": [],
        "all": every,
        "default": [system for system in every if system.cheap or effort == "full"],
        **{year: [system for system in every if system.year == year] for year in PAPERS},
        **{system.name: [system] for system in every},
    }
    meanings = {folded(word): systems for word, systems in words.items()}
    chosen: set[str] = set()
    for word in selection.split(","):
        if folded(word) not in meanings:
            raise InputError(f"There is no baseline {word!r}. {choices_hint(word, words)}")
        chosen |= {system.name for system in meanings[folded(word)]}
    return [system for system in every if system.name in chosen]


def with_room_for_baselines(
    distributions: dict[str, BaseDistribution],
) -> dict[str, BaseDistribution]:
    """Optuna lets no choice be added later, so a study starts with every baseline's."""
    widened = dict(distributions)
    for name, distribution in distributions.items():
        if isinstance(distribution, CategoricalDistribution):
            others = [b.params()[name] for b in all_baselines().values() if name in b.params()]
            choices = dict.fromkeys([*distribution.choices, *others])
            widened[name] = CategoricalDistribution(list(choices))
    return widened


def baseline(
    name: str, *, effort: Effort = "full", seed: int = 0, pretrained: bool = False
) -> Candidate:
    """One paper's system by name. `pretrained` says that it will start from such weights."""
    chosen = select_baselines(name, effort)
    if len(chosen) != 1:
        raise InputError(f"{name!r} is not one baseline. {choices_hint(name, all_baselines())}")
    space = load_space("default")
    return chosen[0].candidate(
        effort, space.budget(effort), seed=seed, size=space.image_size, pretrained=pretrained
    )


def candidate_named(
    config: str, effort: Effort | None = None, *, pretrained: bool = False
) -> Candidate:
    """The config in a file, or the baseline with this name."""
    if not _is_file(config):
        return baseline(config, effort=effort or "full", pretrained=pretrained)
    candidate = Candidate.load(config)
    if effort:
        raise InputError(
            f"--effort is for a baseline's name, and {config} holds its own schedule. Drop "
            "--effort, and edit the config's `training` section to change that."
        )
    return candidate


def candidates_named(
    config: str, effort: Effort | None, *, pretrained: bool
) -> dict[str, Candidate]:
    """The config in a file, or the baselines that a selection such as '2024' stands for."""
    names = [config]
    if not _is_file(config):
        names = [one.name for one in select_baselines(config, effort or "full")]
    if not names:
        raise InputError(f"{config!r} names nothing to score. Give a config file or a baseline.")
    return {name: candidate_named(name, effort, pretrained=pretrained) for name in names}


def _is_file(config: str) -> bool:
    return Path(config).is_file() or Path(config).suffix.lower() in (".yaml", ".yml")
