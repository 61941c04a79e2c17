"""The Candidate that a point in a search space stands for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pcsearch.config import candidate as c
from pcsearch.config.space import HYBRID, ROTATION, Space
from pcsearch.models.backbones import describe

Pick = Callable[[str], Any]


class Points:
    """`weights` is the folder that stands in for the hub, if any."""

    def __init__(self, space: Space, effort: c.Effort, seed: int, weights: Path | None) -> None:
        self._space, self._budget, self._seed = space, space.budget(effort), seed
        self._fixed = space.fixed_values(effort)
        self._backbones = {
            name: describe(name, space.backbones.arguments.get(name, {}), weights)
            for name in space.networks
            if space.backbones and name != HYBRID
        }

    def candidate(self, pick: Pick) -> c.Candidate:
        """`pick` is asked only for dimensions that vary and that bear on this candidate."""

        def value(name: str) -> Any:
            return self._fixed[name] if name in self._fixed else pick(name)

        name = value("network")
        network, geometry = self._hybrid(value) if name == HYBRID else self._backbone(name, value)
        fitted = isinstance(network, c.Backbone) and network.logistic_c
        own = "" if name == HYBRID else "backbone_"
        return c.Candidate(
            network=network,
            training=None if fitted else self._recipe(value),
            augmentation=self._augmentation(value(f"{own}augmentation"), fitted=bool(fitted)),
            preprocessing=geometry.changed(
                clahe=c.Clahe() if value(f"{own}clahe") else None,
                stain_normalisation=value("stain_normalisation"),
            ),
            class_weights=value("class_weights"),
            test_flips=value("test_flips"),
            seed=self._seed,
        )

    def _hybrid(self, value: Pick) -> tuple[c.Network, c.Preprocessing]:
        def stage(name: str) -> c.Stage:
            if (block := value(name)) != "D":
                return _new_stage(block, name, value)
            whole = name == "stage2"
            depth = c.SECOND_DENSE_BLOCK_LAYERS if whole else value("stage3_dense_layers")
            return c.Stage(block="D", depth=depth)

        network = c.Hybrid(stage2=stage("stage2"), stage3=stage("stage3"), dropout=value("dropout"))
        return network, c.Preprocessing(size=self._space.image_size)

    def _backbone(self, name: str, value: Pick) -> tuple[c.Network, c.Preprocessing]:
        (model, own), head, size = self._backbones[name], value("head"), value("size")
        parts: dict[str, Any] = {"model": model, "cut": value("cut")}
        geometry = own if size == "own" else own.changed(size=size)
        if head in ("M", "T"):
            parts["top"] = _new_stage(head, "stage3", value)
        else:
            parts["pooling"] = value("pooling")
            geometry = geometry.changed(tiles=min(value("tiles"), c.MAX_SIDE // geometry.size))
        if head == "dense" and geometry.tiles > 1:
            parts["tile_pooling"] = value("tile_pooling")
        setting = "logistic_c" if head == "logistic" else "dropout"
        return c.Backbone(**parts, **{setting: value(setting)}), geometry

    def _recipe(self, value: Pick) -> c.Recipe:
        budget = self._budget
        phases = [c.Phase(epochs=budget.epochs, learning_rate=value("learning_rate"))]
        if unfreeze := value("fine_tune_layers"):
            rate = value("fine_tune_learning_rate")
            phases.append(
                c.Phase(epochs=budget.fine_tune_epochs, learning_rate=rate, unfreeze=unfreeze)
            )
        return c.Recipe(
            phases=tuple(phases), batch_size=budget.batch_size, schedule=budget.schedule
        )

    def _augmentation(self, name: str, *, fitted: bool) -> c.Augmentation | None:
        if name == "none":
            return None
        # A fitted head has no epochs, and so takes a fixed number of views at any effort.
        views = self._budget.views or (8 if fitted else None)
        rotation = ROTATION if "rotation" in name else None
        return c.Augmentation(rotation=rotation, stain="stain" in name, views=views)


def _new_stage(block: c.Block, name: str, value: Pick) -> c.Stage:
    return c.Stage(block=block, width=value(f"{name}_width"), depth=value(f"{name}_depth"))


def backbone_names(space: Space, weights: Path | None) -> list[str]:
    """As their weights are filed."""
    return [describe(name, {}, weights)[0].name for name in space.networks if name != HYBRID]
