"""Networks on a pre-trained timm model: its pooled features, or a new stage on its map."""

from pcsearch.models.backbone.config import Backbone, Timm
from pcsearch.models.backbone.space import BackboneSpace

__all__ = ["Backbone", "BackboneSpace", "Timm"]
