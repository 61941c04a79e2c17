"""The Candidate that a point in a search space stands for."""

from pathlib import Path
from typing import Any

from pcsearch.config.candidate import Candidate
from pcsearch.config.family import Network, Pick
from pcsearch.config.preprocessing import Augmentation, Clahe
from pcsearch.config.recipe import Effort, Phase, Recipe
from pcsearch.config.space import ROTATION, Space

_SOLVED_VIEWS = 8


class CandidateBuilder:
    """`weights` is the folder that stands in for the model hub, if any."""

    def __init__(self, space: Space, effort: Effort, seed: int, weights: Path | None) -> None:
        self._space = space
        self._budget = space.budget(effort)
        self._fixed = space.fixed_values(effort)
        self._seed = seed
        self._weights = weights

    def candidate(self, pick: Pick) -> Candidate:
        """`pick` is asked only for dimensions that vary and that bear on this candidate."""

        def value(name: str) -> Any:
            return self._fixed[name] if name in self._fixed else pick(name)

        name = value("network")
        family = self._space.family_of(name)
        design = family.design(name, value, size=self._space.image_size, weights=self._weights)
        solved = not design.trains
        return Candidate(
            network=design.network,
            training=None if solved else self._recipe(value, design.network),
            augmentation=self._augmentation(value(f"{design.prefix}augmentation"), solved=solved),
            preprocessing=design.preprocessing.changed(
                clahe=Clahe() if value(f"{design.prefix}clahe") else None,
                stain_normalisation=value("stain_normalisation"),
            ),
            class_weights=value("class_weights"),
            test_flips=value("test_flips"),
            seed=self._seed,
        )

    def _recipe(self, value: Pick, network: Network) -> Recipe:
        budget = self._budget
        phases = [Phase(epochs=budget.epochs, learning_rate=value("learning_rate"))]
        if unfreeze := value("fine_tune_layers"):
            rate = value("fine_tune_learning_rate")
            phases.append(
                Phase(epochs=budget.fine_tune_epochs, learning_rate=rate, unfreeze=unfreeze)
            )
        return Recipe(
            phases=tuple(phases),
            batch_size=budget.batch_size,
            schedule=budget.schedule,
            crop=budget.crop if network.takes_crops else 1.0,
        )

    def _augmentation(self, name: str, *, solved: bool) -> Augmentation | None:
        if name == "none":
            return None
        views = self._budget.views
        if solved and views is None:
            # A solved head has no epochs, and so takes a fixed number of views at any effort.
            views = _SOLVED_VIEWS
        rotation = ROTATION if "rotation" in name else None
        return Augmentation(rotation=rotation, stain="stain" in name, views=views)
