"""All that a run is asked for."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from pcsearch.config.recipe import Effort
from pcsearch.config.space import load_space
from pcsearch.data.source import Data, DataLike, as_data
from pcsearch.models.backbone.choosing import with_backbones
from pcsearch.search.workers.progress import Listener
from pcsearch.study.locations import STUDIES, StudyLocation
from pcsearch.study.settings import Objective


@dataclass(frozen=True)
class Request:
    """The options of `run`. None means the study's own setting, or else the default."""

    data: DataLike | None = None
    _: KW_ONLY
    trials: int = 200
    study: str | None = None
    space: str | Path | None = None
    backbone: str | Sequence[str] | None = None
    effort: Effort | None = None
    baselines: str | None = None
    timeout: float | None = None
    seed: int | None = None
    objective: Objective | None = None
    start_from: str | None = None
    update: bool = False
    nested: bool = False
    pretrain_data: DataLike | None = None
    pretrained: Sequence[str | Path] | None = None
    device: str = "auto"
    workers: int | None = None
    scheduler: str | None = None
    weights: str | Path | None = None
    root: str | Path = STUDIES
    storage: str | None = None
    on_progress: Listener | None = None

    @property
    def source(self) -> Data:
        return as_data(self.data) if self.data else Data()

    @property
    def location(self) -> StudyLocation:
        return StudyLocation(Path(self.root), self.storage)

    def terms(self, unit: str | None) -> dict[str, Any]:
        """The settings that the user chose, as a study stores them. `unit` is the data's."""
        terms: dict[str, Any] = {
            "effort": self.effort,
            "seed": self.seed,
            "objective": self.objective,
        }
        if self.space or self.backbone is not None:
            terms["space"] = with_backbones(
                load_space(self.space or default_space(unit)), self.backbone
            )
        if self.pretrain_data:
            terms["pretrain_data"] = as_data(self.pretrain_data).absolute()
        if self.pretrained:
            terms["pretrained"] = sorted(Path(path).resolve() for path in self.pretrained)
        return {name: value for name, value in terms.items() if value is not None}


def default_space(unit: str | None) -> str:
    return "default" if unit is None or unit.lower() == "image" else "patients"
