"""Fitted scikit-learn classifiers as plain tensors, so that a saved model needs no pickle."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class FittedHead(nn.Module):
    """Its buffers take their shapes from what was fitted or loaded."""

    def __init__(self, *names: str) -> None:
        super().__init__()
        for name in names:
            self.register_buffer(name, torch.empty(0))

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        for name, buffer in list(self.named_buffers()):
            if prefix + name in state:
                setattr(self, name, torch.empty_like(state[prefix + name], device=buffer.device))
        super()._load_from_state_dict(state, prefix, *rest)

    def adopt(self, estimator: Any, features: np.ndarray, labels: np.ndarray) -> None:
        raise NotImplementedError


class Trees(FittedHead):
    """A tree or a forest: the mean of the leaves' class shares."""

    roots: Tensor
    children_of: Tensor
    feature: Tensor
    threshold: Tensor
    shares: Tensor
    depth: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__("roots", "children_of", "feature", "threshold", "shares", "depth")
        self.classes = classes

    def adopt(self, estimator: Any, features: np.ndarray, labels: np.ndarray) -> None:
        trees = [tree.tree_ for tree in getattr(estimator, "estimators_", [estimator])]
        roots = np.cumsum([0] + [tree.node_count for tree in trees])
        children = []
        for tree, root in zip(trees, roots, strict=False):
            pairs = np.c_[tree.children_left, tree.children_right]
            # A leaf is its own child, so every walk can take the same number of steps.
            children.append(root + np.where(pairs < 0, np.arange(len(pairs))[:, None], pairs))
        shares = np.zeros((roots[-1], self.classes), np.float32)
        shares[:, estimator.classes_] = np.concatenate([tree.value[:, 0] for tree in trees])
        arrays = {
            "roots": roots[:-1],
            "children_of": np.concatenate(children),
            "feature": np.concatenate([tree.feature for tree in trees]).clip(0),
            "threshold": np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
            "shares": shares,
            "depth": np.array(max(tree.max_depth for tree in trees)),
        }
        self.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})

    def forward(self, x: Tensor) -> Tensor:
        nodes = self.roots.expand(len(x), -1)
        for _ in range(int(self.depth)):
            right = x.gather(1, self.feature[nodes]) > self.threshold[nodes]
            nodes = self.children_of[nodes, right.long()]
        return self.shares[nodes].mean(1).log()


class Neighbours(FittedHead):
    points: Tensor
    votes: Tensor
    count: Tensor
    by_distance: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__("points", "votes", "count", "by_distance")
        self.classes = classes

    def adopt(self, estimator: Any, features: np.ndarray, labels: np.ndarray) -> None:
        self.load_state_dict(
            {
                "points": torch.tensor(features),
                "votes": torch.eye(self.classes)[labels],
                "count": torch.tensor(estimator.n_neighbors),
                "by_distance": torch.tensor(estimator.weights == "distance"),
            }
        )

    def forward(self, x: Tensor) -> Tensor:
        distances = torch.cdist(x, self.points, compute_mode="donot_use_mm_for_euclid_dist")
        distance, nearest = distances.topk(int(self.count), largest=False)
        weight = torch.where(self.by_distance, 1 / distance.clamp(min=1e-9), 1.0)
        return (self.votes[nearest] * weight[..., None]).sum(1).log()
