"""Learning what the training images are like, so that `predict` can flag others."""

import numpy as np
import torch

from pcsearch.data.cohort import Cohort
from pcsearch.data.samples import without_glass
from pcsearch.data.splitting.folds import DEFAULT_FOLDS
from pcsearch.data.splitting.splits import assign_folds
from pcsearch.inference.flags import MOST_EXAMPLES, Familiar, described
from pcsearch.training.fitting import Fitted

_IMAGES_AT_ONCE = 32


@torch.no_grad()
def learn_familiar(fitted: Fitted, cohort: Cohort) -> Familiar:
    """What is familiar, from the first member's stored features, so no image is encoded again."""
    tissue = without_glass(np.arange(len(cohort)), cohort.glass)
    rows = np.sort(np.random.default_rng(0).permutation(tissue)[:MOST_EXAMPLES])
    extractor, member = fitted.extractor, fitted.members[0]
    bags = [(cohort.images[row],) for row in rows]
    features = extractor.features(bags, member.tail.preprocessing, member.layers, member.depth)
    tail, vectors = member.tail.eval(), []
    for _, batch in features.batches(np.arange(len(rows)), _IMAGES_AT_ONCE):
        with extractor.runtime.true_float32(), extractor.runtime.autocast():
            vectors.append(described(tail.run_tiles(batch)))
    groups = cohort.groups[rows]
    count = min(DEFAULT_FOLDS, len(set(groups.tolist())))
    folds = assign_folds(cohort.labels[rows], groups, count, seed=0)
    looks = np.stack([cohort.images[row].look for row in rows])
    return Familiar.fit(
        looks, np.concatenate(vectors), folds, knows_glass=cohort.has_a_class_of_glass
    )
