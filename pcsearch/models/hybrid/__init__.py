"""The 2024 paper's family: I + D + S2 + S3, with a D, M or T stage in each of S2 and S3."""

from pcsearch.models.hybrid.config import SECOND_DENSE_BLOCK_LAYERS, Hybrid
from pcsearch.models.hybrid.space import HybridSpace

__all__ = ["SECOND_DENSE_BLOCK_LAYERS", "Hybrid", "HybridSpace"]
