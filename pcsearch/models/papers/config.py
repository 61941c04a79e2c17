"""The papers' fixed networks as they stand in a config."""

from typing import Literal

from pcsearch.config.candidate import Candidate
from pcsearch.config.family import Network
from pcsearch.config.layers import Layer
from pcsearch.config.preprocessing import Preprocessing
from pcsearch.config.recipe import GridSolver
from pcsearch.config.stages import Dropout

GridKey = Literal[
    "criterion", "max_depth", "min_samples_leaf", "n_estimators", "n_neighbors", "weights"
]


class FixedNetwork(Network):
    kind: Literal["densenet201", "lenet_se", "vgg16_lenet", "vgg16_attention"]
    dropout: Dropout

    def layers(self, preprocessing: Preprocessing, classes: int) -> list[Layer]:
        from pcsearch.models.papers import attention_networks, densenet_networks

        make = {
            "densenet201": densenet_networks.densenet201,
            "lenet_se": attention_networks.lenet_se,
            "vgg16_lenet": attention_networks.vgg16_lenet,
            "vgg16_attention": attention_networks.vgg16_attention,
        }[self.kind]
        return make(size=preprocessing.size, dropout=self.dropout, classes=classes)


class DeepFeatures(Network):
    """Frozen DenseNet-201 features under a scikit-learn classifier with a nested grid search."""

    kind: Literal["deep_features"] = "deep_features"
    classifier: Literal["tree", "forest", "knn"]
    grid: dict[GridKey, list[int | str | None]]

    def layers(self, preprocessing: Preprocessing, classes: int) -> list[Layer]:
        from pcsearch.models.papers.densenet_networks import deep_features

        return deep_features(self.classifier, classes)

    @property
    def solver(self) -> GridSolver:
        return GridSolver(self.classifier, self.grid)

    @property
    def has_gradients(self) -> bool:
        return False

    def check(self, candidate: Candidate) -> None:
        if candidate.training or candidate.augmentation or candidate.class_weights:
            raise ValueError("deep_features takes no training, augmentation or class_weights")
        super().check(candidate)

    def __str__(self) -> str:
        return f"densenet201+{self.classifier}"
