"""How many of a candidate's folds are fitted together, and giving way when memory runs out."""

import logging
import math
from collections.abc import Callable
from typing import TypeVar

from pcsearch.config.candidate import Candidate
from pcsearch.config.layers import frozen_depth
from pcsearch.config.recipe import LinearSolver
from pcsearch.data.samples import Samples
from pcsearch.errors import OutOfMemoryError
from pcsearch.features.extractor import Extractor
from pcsearch.models.cost import layer_costs

# Rough figures, since running out is survived. A layer keeps several maps the size of its output,
# and a weight has a gradient and Adam's two moments.
_BYTES_AN_OUTPUT = 24
_BYTES_A_WEIGHT = 16
_SHARE_FOR_TRAINING = 0.6  # stored features take a third
T = TypeVar("T")
logger = logging.getLogger("pcsearch.pace")


def folds_at_once(extractor: Extractor, candidate: Candidate, samples: Samples, folds: int) -> int:
    return min(folds, *(_most(extractor, member, samples, folds) for member in candidate.members))


def _most(extractor: Extractor, member: Candidate, samples: Samples, folds: int) -> int:
    runtime = extractor.runtime
    if member.training is None:
        return folds if isinstance(member.network.solver, LinearSolver) else 1
    if runtime.most_stacked == 1:
        return 1
    layers = extractor.modules.layers(member, len(samples.classes))
    depth = min(frozen_depth(layers, phase.unfreeze) for phase in member.training.phases)
    has_bags = member.preprocessing.tiles > 1 or any(len(bag) > 1 for bag in samples.bags)
    if has_bags and not layers[depth].pools_bag:
        return 1  # each fold's batch would have another number of tiles
    if runtime.memory is None:
        return runtime.most_stacked
    costs = layer_costs(layers, member.preprocessing.size)[depth:]
    outputs = member.training.batch_size * sum(math.prod(cost.shape) for cost in costs)
    needed = _BYTES_AN_OUTPUT * outputs + _BYTES_A_WEIGHT * sum(cost.parameters for cost in costs)
    return max(1, min(runtime.most_stacked, int(_SHARE_FOR_TRAINING * runtime.memory / needed)))


class Pace:
    """`folds` are fitted together, until that proves too many."""

    def __init__(self, extractor: Extractor, folds: int) -> None:
        self.folds = folds
        self._extractor = extractor

    def as_many_as_fit(self, fit: Callable[[int], T]) -> T:
        """Short of memory, it halves the folds, and then the room for features on the device."""
        resident = self._extractor.resident
        room = resident.limit
        while True:
            try:
                return fit(self.folds)
            except OutOfMemoryError:
                if self.folds > 1:
                    self.folds //= 2
                    logger.warning(f"Memory is short, so folds go {self.folds} at a time.")
                elif resident.limit == room and resident.used:
                    resident.limit = resident.used // 2
                else:
                    # The features were not at fault, so the next candidate gets their room back.
                    resident.limit = room
                    self._extractor.runtime.require_own_memory()
                    raise
            except RuntimeError as error:
                if self.folds == 1:
                    raise
                # Not every layer can be stacked. Any other fault will show itself again.
                logger.warning(
                    f"Folds go one at a time, and so more slowly, because of this: {error}"
                )
                self.folds = 1
            # Outside the handler, whose traceback still holds the tensors.
            self._extractor.release_memory()
